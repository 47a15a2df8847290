"""Step 5: landmarks to a normalised shape and a skeletal class."""
