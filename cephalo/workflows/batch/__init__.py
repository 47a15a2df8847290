"""Many scans to case folders, a summary table and a contact sheet."""
