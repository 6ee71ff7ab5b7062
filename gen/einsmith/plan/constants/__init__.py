"""Strategies for operands of which something is known at build time: constants and structures."""
