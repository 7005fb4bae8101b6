"""Timings. They are run by hand, never by the tests: ``python -m tests.benchmarks --help``."""
