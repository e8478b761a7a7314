"""The life of a job: submission, leases, the transition, the sweeper and the outbox."""
