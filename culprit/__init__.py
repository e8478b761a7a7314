"""The command line. Only `culprit.client` is a stable Python interface."""
