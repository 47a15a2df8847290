"""This step finds a scan's grey levels, and where the head lies in it."""
