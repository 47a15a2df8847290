"""This package holds the parts of the CephLandmarks module."""
