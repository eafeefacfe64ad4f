# Fit at evenly spaced values of t.
name: grid
