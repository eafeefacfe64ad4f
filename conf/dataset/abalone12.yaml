# 4,177 abalones: those with exactly 12 rings against the rest. Meant for task=fmeasure.
name: abalone12
path: ${csopt.data:abalone.csv.gz}
target: target
positive: 12
