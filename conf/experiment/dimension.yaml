# @package _global_
# Tensor, additive and kernel models: their size and their error as the dimension grows.
defaults:
  - override /task: analyze
  - override /basis: additive

name: dimension
data: {function: ridge, size: 200, noise_sd: 0.1}
task:
  over: data.dimensions
  values: [1, 2, 3, 4, 8, 16]
  show: [terms, expected_error]
  repeats: 4
  lines:
    tensor: {basis: tensor, basis.family: polynomial, penalty: ridge}
    additive: {basis.family: polynomial, penalty: ridge}
    kernel: {basis: kernel, basis.function: gaussian}
