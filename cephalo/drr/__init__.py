"""Step 3: a scan to a digitally reconstructed radiograph."""
