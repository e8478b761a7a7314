"""What a job does next, as a pure function of what is known."""
