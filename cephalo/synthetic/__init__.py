"""This package builds a synthetic head with known landmarks, for the demo and the tests."""
