"""What the recent counts will become once late reports are in."""
