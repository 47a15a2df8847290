"""These tests drive desktop Slicer with real mouse and key events, when SLICER names it."""
