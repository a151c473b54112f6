"""Trees, characters and the mathematics on them. Nothing here knows Rev."""
