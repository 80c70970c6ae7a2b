import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def biased():
    """(X, y) where y = 100 + 10a + noise of s.d. 1, and the ABM is too high by 20 + 5b."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 2)), columns=["a", "b"])
    X.insert(1, "abm", 120 + 10 * X.a + 5 * X.b)
    return X, (100 + 10 * X.a + rng.normal(size=len(X))).to_numpy()
