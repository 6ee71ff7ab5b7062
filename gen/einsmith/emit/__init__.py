"""From steps to m4 calls. Nothing here is C: the calls hold numbers and shielded names."""
