"""This step projects a scan to a digitally reconstructed radiograph (DRR)."""
