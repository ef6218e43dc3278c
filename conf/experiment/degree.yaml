# @package _global_
# Bias against variance, over the degree of a polynomial.
defaults:
  - override /task: analyze
  - override /basis: additive
  - override /basis/family: polynomial

name: degree
data: {function: sine, size: 50, noise_sd: 0.3}
task:
  over: basis.family.degree
  values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
