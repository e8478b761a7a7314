"""Which worker does which task, and for how long."""
