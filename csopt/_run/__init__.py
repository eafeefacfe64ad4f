"""One run: a spec in, a result folder out."""
