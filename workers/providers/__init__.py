"""Where prebuilt releases come from."""
