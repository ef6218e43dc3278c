# The fastest solver that can take the problem.
kind: auto
