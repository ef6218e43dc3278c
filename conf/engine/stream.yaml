# Read Parquet anew in each pass, so that memory does not grow with the rows.
kind: stream
