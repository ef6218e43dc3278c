# Write a model as one function with no dependencies.
kind: export
model: ???  # a model file, a run's folder or a run id
output: ???  # ends in .c or .py; the function is named after the file
precision: double  # or float, in C
