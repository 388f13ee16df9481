"""The parts of `compare.py`. They count and score without the library's own code."""
