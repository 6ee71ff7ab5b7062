"""The planner's intermediate representations: problems, schedules and steps."""
