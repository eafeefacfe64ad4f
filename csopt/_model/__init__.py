"""The fitted model, its decisions and its saved form."""
