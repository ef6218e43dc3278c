# A classifier that gives probabilities.
kind: logistic
positive: null
threshold: 0.5
