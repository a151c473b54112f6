"""The model graph: typed nodes that are recomputed lazily."""
