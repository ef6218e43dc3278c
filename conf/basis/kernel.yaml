# One function centred on each training input.
kind: kernel
inputs: null  # by default, all
function: auto  # or product, gaussian, matern, matern32, exponential, polynomial
warp: auto  # learn a monotone warp of each input, in place of a width
mixtures: 6  # with warps: further coordinates, each a mixture of all the inputs
width: auto  # or a number in your units, or one for each input by name
centers: auto  # all the rows under l2 and the likelihoods, and else 400
degree: 2  # of the polynomial kernel
additive: false  # true adds a one-input kernel for each input; only uses those alone
amplitudes: auto  # their weights
