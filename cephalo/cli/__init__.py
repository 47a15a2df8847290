"""The ``cephalo`` command."""
