# A classifier that gives probabilities.
kind: logistic
