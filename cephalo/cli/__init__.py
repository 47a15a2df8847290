"""Parse the ``cephalo`` command, call the library, and print what it found."""
