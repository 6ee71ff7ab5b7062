"""Strategies that turn a problem into smaller or simpler ones."""
