# The sparse engine's binding.
