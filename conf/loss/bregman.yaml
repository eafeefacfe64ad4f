# Fit the probabilities most closely where the cheapest decision changes; R says how closely.
name: bregman
