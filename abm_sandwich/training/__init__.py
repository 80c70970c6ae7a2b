"""Everything that fits a network, and so imports torch."""
