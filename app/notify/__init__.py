"""Messages about a job: the outbox, Slack and callbacks."""
