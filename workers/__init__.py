"""What runs on a node. Internal: nothing here is a stable interface."""
