# One fit, then a tuned threshold.
name: threshold
