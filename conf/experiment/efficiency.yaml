# @package _global_
# Least squares is unbiased and efficient on a realizable target, and becomes so on any other.
defaults:
  - override /task: analyze
  - override /basis: additive
  - override /basis/family: polynomial

name: efficiency
basis: {family: {degree: 2}}
data: {function: quadratic, noise_sd: 0.3}
task:
  over: data.size
  values: [20, 80, 320, 1280]
  show: [estimation_bias2, efficiency]
  draws: 40
  lines:
    least squares: {}
    weighted least squares: {task.weights: exp(3*x0)}
    least squares, unrealizable: {data.function: cubic}
