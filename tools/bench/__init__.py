"""Benchmarks. Each prints ratios from one run, and exits 1 on a missed target."""
