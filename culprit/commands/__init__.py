"""The commands. Each imports its heavy parts when it runs, so that --help stays quick."""
