"""A bug report becomes a draft job."""
