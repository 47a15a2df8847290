"""Step 2: a scan's grey scale, and where the head lies in it."""
