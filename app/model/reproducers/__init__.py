"""What users bring in the place of a command, and the steps that each kind needs."""
