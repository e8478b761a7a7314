"""Installing packages without root, and the node's own tools."""
