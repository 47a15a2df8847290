"""These jobs run the pipeline on one case or many, and store what comes of it."""
