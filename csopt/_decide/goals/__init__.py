"""What a model is tuned for. Nothing outside this package asks which goal it is."""
