"""What a job needs of a node, and the checks before any build."""
