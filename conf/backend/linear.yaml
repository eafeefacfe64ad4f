# A linear model, fitted by L-BFGS.
name: linear
