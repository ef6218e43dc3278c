"""What a fit leaves, as plain data, and the file that holds it."""
