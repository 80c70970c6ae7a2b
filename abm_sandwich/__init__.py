"""Machine learning on both sides of an agent-based epidemic model."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so that
# simulating never pays for importing torch or pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
