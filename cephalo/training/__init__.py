"""This package makes the shipped model and classifier, and trains and scores other models."""
