"""Vectorisation across a batch: one small item to each lane."""
