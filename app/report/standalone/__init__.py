"""Files for an exported job. They need only the standard library."""
