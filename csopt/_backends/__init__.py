"""The learners, and the objectives that boosters train with."""
