"""Measure the detected landmarks against a user's own reference points, for a paper."""
