"""From an observed curve to a posterior."""
