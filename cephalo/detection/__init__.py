"""This step finds the 29 landmarks on a radiograph."""
