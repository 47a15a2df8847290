"""A stand-in for the Slicer application: real MRML from slicer-core, and Qt from PySide6.

It is at least as strict as PythonQt. No product code knows of it.
"""
