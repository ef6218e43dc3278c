# A ratio of polynomials in one input, with no pole in its range.
kind: rational
inputs: null  # by default, the only one
degree: auto  # or [m, n], of the numerator and the denominator
tolerance: null  # with degree=auto: the cheapest ratio whose largest error is within this
symmetry: auto  # or even, odd, odd+constant, none
