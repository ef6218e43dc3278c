# Smooth losses: Lp, Huber and logistic.
kind: newton
