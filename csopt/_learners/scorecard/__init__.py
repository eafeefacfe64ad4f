"""Scorecards: a few conditions on the user's own columns, each worth whole points."""
