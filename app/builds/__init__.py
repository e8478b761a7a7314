"""The record of the builds that all jobs share."""
