"""Builds a revision from source, and reuses only what is known to come out the same."""
