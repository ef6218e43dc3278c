# The test file if there is one; else folds, or a holdout past 5,000 rows.
kind: auto
groups: null  # a column whose equal values stay together
order: null  # a column of times, or true for the rows' own order
