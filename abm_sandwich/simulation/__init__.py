"""Runs of the compiled engines, and banks of them."""
