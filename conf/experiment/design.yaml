# @package _global_
# Chosen inputs against random ones, for a model that is right and for one that is wrong.
defaults:
  - override /task: analyze
  - override /basis: additive
  - override /basis/family: polynomial

name: design
basis: {family: {degree: 2}}
data: {noise_sd: 0.5}
task:
  over: data.size
  values: [8, 16, 32, 64]
  show: [expected_error]
  panels:
    the model is right: {data.function: quadratic}
    the model is wrong: {data.function: cubic}
  lines:
    random: {task.draws: 40}
    optimal: {task.design: error}
    ALICE: {task.design: alice, task.draws: 5}
