"""From a file's bytes to cells, and from results to a file."""
