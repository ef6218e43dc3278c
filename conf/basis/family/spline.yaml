# B-splines whose smoothness tunes itself.
kind: spline
size: auto  # B-splines for each input
degree: 3
order: 2  # of the derivative that the penalty charges
knots: null  # inner knots in your units, in place of size
period: null  # in your units; if set, the curve repeats; auto finds a season
straight: false  # with several inputs: true, or those whose curves do not level off past the data
tolerance: null  # for one input: the fewest pieces whose largest error is within this
symmetry: auto  # or even, odd, odd+constant, none
