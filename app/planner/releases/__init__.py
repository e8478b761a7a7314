"""What the runs on prebuilt releases show."""
