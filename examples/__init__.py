"""Demos, and jobs to start from."""
