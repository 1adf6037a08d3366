"""What users store: pickles, the migration of older ones, and saved files."""
