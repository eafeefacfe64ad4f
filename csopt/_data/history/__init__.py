"""Summaries of the past, computed by one piece of SQL in training and in serving."""
