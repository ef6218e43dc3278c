# The curve that has a share tau of the observations below it.
kind: quantile
tau: 0.5  # or a list, such as [0.1, 0.5, 0.9]
