# Small trees, for a few thousand noisy rows.
name: lightgbm
num_leaves: {low: 2, high: 8}
min_child_samples: {low: 10, high: 100}
