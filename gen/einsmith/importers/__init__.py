"""Turn a model, or a compiler's IR, into an ordinary table and the files of its constants."""
