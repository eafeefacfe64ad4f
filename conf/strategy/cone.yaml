# Fit next where the cones leave most room for a better F-measure.
name: cone
