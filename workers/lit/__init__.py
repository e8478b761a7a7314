"""Running the tests of LLVM's own tree on a toolchain that has no build folder."""
