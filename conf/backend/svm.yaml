# A linear support vector machine, with its own hinge loss.
name: svm
