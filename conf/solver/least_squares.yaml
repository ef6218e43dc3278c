# L2, from one pass for the Gram matrix.
kind: least_squares
