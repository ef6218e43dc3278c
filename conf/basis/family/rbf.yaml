# Gaussian bumps.
kind: rbf
size: auto  # bumps for each input
width: null  # in your units; by default it follows their spacing
