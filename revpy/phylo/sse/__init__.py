"""State-dependent speciation and extinction: the density of a tree, its histories and their means."""
