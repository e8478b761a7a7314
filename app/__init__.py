"""The service. Internal: nothing here is a stable interface."""
