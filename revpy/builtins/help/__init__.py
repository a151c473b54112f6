"""Help, taken from the declarations, and ways to look at the workspace."""
