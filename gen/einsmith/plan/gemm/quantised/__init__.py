"""Layers of quantised models: narrow integers times constant weights, many rows at a time.

`layer` recognises one. The data are widened once, a band at a time (`band`), the weights are
grouped at build time (`weights`), and `strategy` lays one shape of tile over the two.
"""
