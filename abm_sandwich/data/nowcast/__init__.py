"""Estimate what the recent counts will become once late reports are in."""
