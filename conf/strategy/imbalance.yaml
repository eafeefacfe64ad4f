# One fit, with class weights from the imbalance ratio.
name: imbalance
