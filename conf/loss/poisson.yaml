# For counts, with a log link.
kind: poisson
