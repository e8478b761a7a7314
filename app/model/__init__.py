"""Jobs, reproducers, toolchains, runs and results, as plain values."""
