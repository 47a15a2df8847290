"""The report, and the files that go with it."""
