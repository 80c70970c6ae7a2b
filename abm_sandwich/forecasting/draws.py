"""A posterior's draws as a table of runs, for a simulator elsewhere to make."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from abm_sandwich.data.keys import with_keys
from abm_sandwich.forecasting.posterior import Posterior


def draws_table(posteriors: Posterior | Sequence[Posterior]) -> pd.DataFrame:
    """Tabulate the joint draws with a row for each, as `import_bank` takes parameters.

    The columns are `run`, from 1, and the model's parameters, fixed ones included. With several
    posteriors, `location` follows `run`, and the runs are numbered through.
    """
    each = [posteriors] if isinstance(posteriors, Posterior) else list(posteriors)
    frames = [
        pd.DataFrame({name: posterior.draws[name] for name in _parameters(posterior)})
        for posterior in each
    ]
    table = frames[0] if len(each) == 1 else with_keys(frames, [p.curve for p in each])
    table.insert(0, "run", np.arange(1, len(table) + 1))
    return table


def _parameters(posterior: Posterior) -> list[str]:
    model = posterior.model
    return [n for n in dict.fromkeys([*model.priors, *model.reported]) if n in posterior.draws]
