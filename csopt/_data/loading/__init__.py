"""A table and its costs, joined into the data that a search learns from."""
