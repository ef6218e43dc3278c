# A sparse polynomial, for a few runs of a smooth simulation.
kind: chaos
inputs: null     # the inputs that it uses, by name; null is all
degree: 12       # the highest sum of degrees in one product
interactions: 3  # the most inputs in one product
