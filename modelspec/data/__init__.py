"""From a table or a function to blocks of numbers."""
