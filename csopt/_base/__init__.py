"""What every layer needs: errors, notes, files, settings, records and the registry."""
