"""A model as one function with no dependencies, in C99 or Python."""
