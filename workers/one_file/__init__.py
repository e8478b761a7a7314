"""Taking the compile or link that fails out of a project."""
