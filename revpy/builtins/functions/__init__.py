"""The fn* builtins that are plain mathematics, and matrices."""
