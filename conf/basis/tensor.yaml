# Products of one function for each input: curves, and their interactions.
kind: tensor
inputs: null  # by default, all
family:
  kind: spline  # choose another with basis/family=…
interactions: null  # the most inputs in one product
total_degree: null  # the highest sum of degrees in one product
products: auto  # or all, or the inputs that interact: [[hour, weekday]]
