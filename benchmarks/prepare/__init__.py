"""Fill the data folder of the benchmarks and the experiments."""
