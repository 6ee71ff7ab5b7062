"""What a target can do, and what that costs on its CPU."""
