"""Geographic ranges, epochs, and change at speciation."""
