"""From cells to typed columns; their audit, and their splits."""
