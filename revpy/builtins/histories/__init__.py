"""Character histories as variables, and continuous traits that depend on them."""
