"""One handler for each type of task."""
