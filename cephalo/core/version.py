"""The release of Cephalo that this is."""

__version__ = "0.3.0"
