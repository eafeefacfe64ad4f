# CONE, then a tuned threshold.
name: cone_threshold
