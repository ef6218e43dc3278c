# No held-out error.
kind: none
# Intervals are still calibrated, and these say how.
groups: null  # a column whose equal values stay together
order: null  # a column of times, or true for the rows' own order
