"""Put a case into words and pictures: the findings, the tracing, the PDF and HTML pages."""
