# A table: CSV, TSV, text, xlsx or Parquet.
kind: file
path: ???
target: null  # a column, or a formula such as log(price)
inputs: null  # columns and formulas; by default, every other column that can tell something
exclude: null  # columns to leave out of those default inputs
weights: null  # a column or a formula, which only compares the rows
counts: null  # how many observations each row stands for
sigma: null  # each row's known standard uncertainty
exposure: null  # the time or size that the target is a total over
missing: fill  # or drop, error: what a missing input does to its row
test_path: null  # a second file, for the held-out error

# These are worked out from the file. Set one when a message asks for it.
separator: null  # comma, semicolon, tab, pipe, space
decimal: null  # point, comma
thousands: null  # point, comma
header: null  # its line, or false for none
lines: null  # of the table's rows, such as 10-21
sheet: null
date_order: null  # dmy, mdy, ymd
encoding: null
missing_marks: null  # besides the usual ones, such as [-999]
categories: null  # columns to read as categories
numbers: null  # columns to read as numbers, though they look like labels
