"""This package turns files into the core types, and back."""
