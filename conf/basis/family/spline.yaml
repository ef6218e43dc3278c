# B-splines whose smoothness tunes itself, continued linearly outside the data.
kind: spline
size: auto  # B-splines for each input
degree: 3
knots: null  # inner knots in your units, in place of size
period: null  # in your units; if set, the curve repeats
