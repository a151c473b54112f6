"""Coalescent distributions of trees."""
