"""A scorecard as people use it: its bins, its score, its reasons and its printed table."""
