"""What a library offers beside its rows: the run-time API, BLAS, and programs' arenas."""
