"""The sandbox, and running a reproducer in it."""
