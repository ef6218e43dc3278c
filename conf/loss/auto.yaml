# Logistic for classes; else L2, or a log link where that predicts better.
kind: auto
classes: true  # whether a target of only 0 and 1 holds classes
