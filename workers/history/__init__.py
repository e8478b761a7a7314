"""Git: the mirror, revisions, commit ranges and checkouts."""
