# Memory, or a stream for Parquet that would not fit with room to spare.
kind: auto
