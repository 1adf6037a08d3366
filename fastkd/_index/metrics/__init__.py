"""The distances, and what they learn from the training rows."""
