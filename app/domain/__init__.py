"""Jobs, failures, verdicts and the search. Pure: no I/O, no clock, no framework."""
