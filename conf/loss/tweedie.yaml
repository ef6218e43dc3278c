# For costs that are often zero, with a log link.
kind: tweedie
power: auto  # from 1 (Poisson) to 2 (gamma)
