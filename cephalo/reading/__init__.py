"""Step 1: files to a volume, a radiograph or named points."""
