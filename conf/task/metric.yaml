# Maximise a measure of the confusion matrix. `csopt plugins` lists them, as goals.
name: metric
metric: macro_f1
