"""A run's folder and its result: writing, reading and wording them."""
