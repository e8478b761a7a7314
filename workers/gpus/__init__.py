"""A node's GPUs and toolkits, and the proof that a kernel ran."""
