"""This package holds the parts of the CephDRR module."""
