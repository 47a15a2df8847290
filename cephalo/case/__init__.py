"""Step 6: the case folder."""
