"""What `optimize`, `max_stack` and `reproducible` ask of the planner."""
