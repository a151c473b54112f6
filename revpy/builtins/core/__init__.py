"""General-purpose builtins: operators, mathematics, vectors, strings, the workspace and models."""
