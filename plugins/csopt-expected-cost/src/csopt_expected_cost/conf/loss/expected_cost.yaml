# The expected cost of a soft decision.
name: expected_cost
