"""Benchmarks that drive the production code. Each runs as `python -m benchmarks.NAME`."""
