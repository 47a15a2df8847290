"""Cephalo beside the paper's stack: run ``python -m Benchmarks`` in the repository."""
