"""What the commands do: a run from settings to folder, and a saved model applied to a file."""
