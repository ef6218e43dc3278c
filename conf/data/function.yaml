# Your own function, fitted on a grid that includes the ends and checked on a much denser one.
kind: function
expression: ???  # such as exp(x); each name in it is an input
range: ???  # [0,1] for all the inputs, or {a: [0,1], b: [-pi,pi]}
weights: null  # or relative, to minimise the relative error
size: 4001  # the most points to fit on
noise_sd: 0.0
