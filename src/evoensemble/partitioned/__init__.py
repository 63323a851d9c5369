"""Tables in partitions, which need not fit in memory. Dask is imported where it is used."""
