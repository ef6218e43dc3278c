# One curve for each input, added up.
kind: additive
inputs: null  # by default, all
family:
  kind: spline  # choose another with basis/family=…
