"""Models of discrete characters on trees: fits, simulation and the likelihood for the graph."""
