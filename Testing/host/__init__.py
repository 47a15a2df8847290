"""This package stands in for the Slicer application where there is none, as in CI.

Its scene and slice view are Slicer's own, from slicer-core; its Qt is PySide6.
"""
