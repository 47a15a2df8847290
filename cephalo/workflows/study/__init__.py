"""Run the paper's analysis on a manifest of labelled subjects, or fit a classifier to them."""
