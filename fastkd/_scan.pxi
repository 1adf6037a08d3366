# The scan engine's binding.
