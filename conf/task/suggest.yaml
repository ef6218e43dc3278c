# The next inputs to measure. The rows measured so far, if any, are data=file.
kind: suggest
n: 20  # runs to add
criterion: error  # or d, a; or alice, for a model that may be wrong
candidates: null  # a table of the inputs that can be measured
range: null  # or, in its place, [low, high] for each input by name
test_path: null  # a table of the inputs at which the error counts; by default the candidates
output: null  # by default, suggested.csv in the run's folder
noise_sd: null  # scales the errors; by default measured targets give it
signal: 10.0  # the target's deviation over the noise's, for a penalty that no targets tune
