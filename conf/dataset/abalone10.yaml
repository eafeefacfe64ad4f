# 4,177 abalones: those with exactly 10 rings against the rest. Meant for task=fmeasure.
name: abalone10
path: ${csopt.data:abalone.csv.gz}
target: target
positive: 10
