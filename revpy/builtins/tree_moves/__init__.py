"""Moves on trees."""
