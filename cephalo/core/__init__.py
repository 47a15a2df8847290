"""The types that every other package passes around. Nothing here reads or writes a file."""
