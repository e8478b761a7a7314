"""What tells a bad run from a good one, and how that is learned."""
