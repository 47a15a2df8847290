"""Analyse many scans, and write their case folders, a summary table and a contact sheet."""
