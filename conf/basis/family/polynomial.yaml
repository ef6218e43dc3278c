# Powers of each input, reported in your units.
kind: polynomial
degree: 3  # or auto
tolerance: null  # with degree=auto: the largest error to allow
