"""Readers and writers that turn files into the core types, and back."""
