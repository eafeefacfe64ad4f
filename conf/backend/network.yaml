# A neural network, trained by stochastic gradient descent.
name: network
