"""What orders the probes. None of it can decide a verdict or name a commit."""
