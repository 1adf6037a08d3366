"""The structures that find neighbours."""
