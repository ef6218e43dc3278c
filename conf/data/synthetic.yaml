# A known function plus noise, so that the true error J can be integrated.
kind: synthetic
# One input: line, quadratic, cubic, sine, sinc, runge, step. Two: franke. Five: friedman.
# Any number: waves (additive), ridge (not additive).
function: franke
dimensions: null  # by default, the function's own
distribution: uniform  # on [-1, 1]; or gaussian
noise: gaussian  # or uniform, laplace, student, outliers
noise_sd: 0.05
size: 300
