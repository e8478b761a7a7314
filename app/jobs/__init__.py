"""A job's life, from its check to its result."""
