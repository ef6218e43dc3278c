# The expected error on a known function: bias, variance, and the Cramér-Rao bound.
kind: analyze
method: auto  # the closed form for a linear learner, else Monte Carlo; or monte_carlo
repeats: 100  # fits in Monte Carlo
draws: 1  # sets of training inputs to average over
design: null  # random inputs; or those that a criterion chooses: error, d, a, alice
weights: null  # a formula over the inputs, for a weighted learner

over: null  # a setting to draw curves over, such as data.size or basis.family.degree
values: null  # by default, from an eighth of its present value up to four times it
# Also: approximation_error, estimation_bias2, cramer_rao, efficiency, terms.
show: [expected_error, bias2, variance]
lines: {}  # curves to compare, each with the settings that it changes: {robust: {loss: l1}}
panels: {}  # likewise, side by side
