"""The mn* builtins."""
