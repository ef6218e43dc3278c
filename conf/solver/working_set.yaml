# L∞, on a growing set of the worst rows.
kind: working_set
