"""Which summaries of the past a model gets."""
