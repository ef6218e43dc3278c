# A straight line in each input.
kind: linear
inputs: null  # by default, all
