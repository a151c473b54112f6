"""Histories of discrete characters as variables of a model."""
