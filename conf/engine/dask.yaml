# Dask workers read and keep their own shards of Parquet data. It needs the dask extra.
kind: dask
address: null  # a scheduler, such as tcp://head:8786; by default a cluster on this machine
workers: null  # to start, by default one for each core; with an address, to wait for
timeout: 5  # seconds to wait for the scheduler
patience: 30  # seconds to wait for workers: at the start, and when all have died
