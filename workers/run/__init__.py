"""Running a reproducer on a toolchain, in the sandbox."""
