"""A synthetic head with known landmarks, for the demo and the tests."""
