# One hidden layer of tanh units, learned from the targets under a self-tuning weight decay.
kind: network
inputs: null     # the inputs that it uses, by name; null is all
units: auto      # auto is 4 to 50: more with more rows, and fewer with many inputs
restarts: 3      # random starts that get a short run; the best one continues
iterations: 150  # the most steps that the best start takes
