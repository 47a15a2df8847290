"""What the three Slicer modules share. None of it is public API."""
