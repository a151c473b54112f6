"""Distributions of trees."""
