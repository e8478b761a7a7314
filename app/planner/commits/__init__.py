"""What the runs on commits show, and which to run next."""
