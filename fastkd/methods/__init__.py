"""Published refinements of kNN, one module each."""
