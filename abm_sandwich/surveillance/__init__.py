"""Observed case counts, and the reading of case files."""
