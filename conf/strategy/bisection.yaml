# Halve the range of t at each fit.
name: bisection
