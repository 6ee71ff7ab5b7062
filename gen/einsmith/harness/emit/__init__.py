"""The files of the test, benchmark and conformance programs, as m4 calls."""
