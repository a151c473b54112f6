"""Moves that learn, and the choice of moves for a model."""
