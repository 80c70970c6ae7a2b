"""Figures, and the HTML report."""

import lazy_loader

# Loaded on first use, so that only drawing imports matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
