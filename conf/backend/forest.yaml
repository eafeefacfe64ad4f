# A forest of randomised trees, with its own loss.
name: forest
