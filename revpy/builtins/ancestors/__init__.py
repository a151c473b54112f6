"""Continuous traits at the nodes of a tree: simulation, fits and reconstruction."""
