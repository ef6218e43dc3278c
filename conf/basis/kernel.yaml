# One function centred on each training input.
kind: kernel
inputs: null  # by default, all
function: auto  # or gaussian, matern, matern32, exponential, polynomial
width: auto  # or a number in your units, or one for each input by name
centers: auto  # all the rows, up to 3,000 (400 unless the loss is l2)
degree: 2  # of the polynomial kernel
additive: false  # true adds a one-input kernel for each input; only uses those alone
amplitudes: auto  # their weights
