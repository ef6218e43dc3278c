# Powers of each input, reported in your units.
kind: polynomial
degree: 3  # or auto, or one for each input by name
tolerance: null  # with degree=auto: the largest error to allow
symmetry: auto  # or even, odd, odd+constant, none
