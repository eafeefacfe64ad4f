# Fit the probabilities without regard to costs, which then enter only the decision.
name: cross_entropy
