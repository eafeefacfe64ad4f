# The usual form, in which the soft decision is the sigmoid of the shifted margin.
name: expected_cost
sharpness: 1.0
