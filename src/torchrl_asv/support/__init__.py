"""Errors, files, processes and the console. It knows nothing of benchmarks or of asv."""
