"""Compartmental models: the discrete SIR, equation systems and the disease-informed network."""

import lazy_loader

# Loaded on first use, so that only the network imports torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
