"""The paper's analysis, and a classifier, from a manifest of labelled subjects."""
