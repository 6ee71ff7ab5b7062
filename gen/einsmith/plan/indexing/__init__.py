"""Index expressions: views that pad, gather or scatter, and the strategies that make them plain."""
