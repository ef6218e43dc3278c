# Every product of one function for each input.
kind: tensor
inputs: null  # by default, all
family:
  kind: spline  # choose another with basis/family=…
interactions: null  # the most inputs in one product
total_degree: null  # the highest sum of degrees in one product
