# Write a model as one function with no dependencies.
kind: export
model: ???  # a model file, a run's folder, a run id, or a runs:/ or models:/ address
output: ???  # ends in .c or .py; the function is named after the file
precision: double  # or float, in C
