"""A fitted model as people read it: a formula, a table of coefficients, each term's effect."""
