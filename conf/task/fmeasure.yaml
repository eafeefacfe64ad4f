# Maximise the F-measure. A beta above 1 favours recall.
name: fmeasure
beta: 1.0
