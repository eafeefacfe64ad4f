"""The feature step: from typed columns to the matrix that a learner trains on."""
