# One curve for each input, added up.
kind: additive
inputs: null  # by default, all
by: null  # a category, each of whose levels gets a shrunk deviation
family:
  kind: spline  # choose another with basis/family=…
