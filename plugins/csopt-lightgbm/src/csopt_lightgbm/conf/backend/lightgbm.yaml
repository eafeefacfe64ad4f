# Leaf-wise boosted trees, with the loss as a custom objective.
name: lightgbm
