"""This package holds the parts of the CephClassify module."""
