"""Makes workloads of what people have already: asv suites, pytest files and model files."""
