# For counts that vary more than Poisson's, with a log link.
kind: negative_binomial
theta: auto
