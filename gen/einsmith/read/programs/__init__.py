"""Read the `[program.NAME]` sections."""
