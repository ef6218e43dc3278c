# Read the rows once, and keep them.
kind: memory
