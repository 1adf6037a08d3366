"""What users store: the format of pickles, and the migration of older ones."""
