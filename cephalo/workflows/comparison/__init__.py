"""Superimpose a subject's visits on the cranial base or on one jaw, and say what changed."""
