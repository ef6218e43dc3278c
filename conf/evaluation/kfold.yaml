# Test on each part in turn.
kind: kfold
folds: 5
groups: null  # a column whose equal values stay together
order: null  # a column of times, or true for the rows' own order
