"""Reading, typing, encoding and splitting tables."""
