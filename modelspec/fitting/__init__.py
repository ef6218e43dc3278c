"""The pipeline: select a basis, learn it, tune the strengths, solve, and assess the result."""
