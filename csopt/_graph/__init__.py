"""A prediction as a graph of operations, which the runner, the reasons and the exports read."""
