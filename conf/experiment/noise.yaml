# @package _global_
# L1, L2 and L∞ under outliers, Gaussian noise and bounded noise.
defaults:
  - override /task: analyze
  - override /basis: additive
  - override /basis/family: polynomial

name: noise
data: {function: cubic, noise_sd: 0.1}
task:
  over: data.size
  values: [50, 200, 800]
  show: [expected_error]
  panels:
    outliers: {data.noise: outliers}
    Gaussian noise: {data.noise: gaussian}
    bounded noise: {data.noise: uniform}
  lines:
    l1: {loss: l1}
    l2: {loss: l2}
    linf: {loss: linf}
