"""Read a row's `formula`: its syntax, its names, their dtypes, and its typed statements."""
