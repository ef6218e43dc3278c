# Write the rows of data.path again, each with its prediction.
kind: predict
model: ???  # a model file, a run's folder, a run id, or a runs:/ or models:/ address
output: predictions.csv  # or .tsv, .parquet
interval: null  # such as 0.9: the chance that the interval holds a new observation
probabilities: false  # of each class, under loss=logistic
inverse: false  # read a calibration backwards: predict its one input from the measured output
confidence: null  # such as 0.95, for the curve itself
derivative: null  # a column, for the slope in it
contributions: false  # of each input to the score, with a baseline
