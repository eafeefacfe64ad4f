# Minimise the mean cost of the decisions.
name: cost
