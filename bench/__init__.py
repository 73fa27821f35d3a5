"""Benchmarks. Each module runs alone with `python -m bench.<name>` and prints a Markdown table."""
