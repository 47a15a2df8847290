"""This step turns landmarks into a normalised shape and a skeletal class."""
