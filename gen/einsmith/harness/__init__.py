"""Test vectors, benchmark baselines and conformance tests, all made without the planner."""
