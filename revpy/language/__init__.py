"""The Rev language: parsing, argument matching and evaluation."""
