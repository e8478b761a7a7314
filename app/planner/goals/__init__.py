"""One module for each thing that a job sets out to do. `planner.py` has their order."""
