# A straight line in each input.
kind: linear
inputs: null  # by default, all
by: null  # a category, each of whose levels gets a shrunk deviation
