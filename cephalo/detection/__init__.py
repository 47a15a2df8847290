"""Step 4: a radiograph to 29 landmarks."""
