"""Test kernels, and their launcher."""
