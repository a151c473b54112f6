"""Discrete characters that evolve on a tree as continuous-time Markov chains."""
