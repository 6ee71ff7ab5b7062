"""What `einsmith test` and `einsmith bench` do with a kernel. None of it depends on a plan."""
