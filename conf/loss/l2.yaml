# Least squares: the cheapest, and the best under Gaussian noise.
kind: l2
floor: false
