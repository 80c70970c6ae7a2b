"""Write the packaged contact matrices, from `contacts/` in the folder ABM_SANDWICH_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from abm_sandwich.model.contacts.packaged import BANDS, FILE
from abm_sandwich.model.intervention import SETTINGS

SPELLINGS = {"Czech": "Czechia", "United-Kingdom": "United Kingdom"}


def main() -> None:
    folder = Path(os.environ["ABM_SANDWICH_DATA"]) / "contacts"
    contacts = pd.read_parquet(folder / "matrices.parquet")
    people = pd.read_parquet(folder / "populations.parquet")
    places, ages = list(contacts.location.unique()), [band.name for band in BANDS]

    def on_grid(table: pd.DataFrame, column: str, **axes: list[str]) -> np.ndarray:
        cells = pd.MultiIndex.from_product(list(axes.values()))
        values = table.set_index(list(axes))[column].loc[cells].to_numpy()
        return values.reshape([len(axis) for axis in axes.values()])

    matrices = on_grid(
        contacts, "contacts", location=places, setting=list(SETTINGS), age=ages, contact_age=ages
    )
    np.savez_compressed(
        FILE,
        places=[SPELLINGS.get(place, place) for place in places],
        contacts=matrices.astype(np.float16),
        people=on_grid(people, "population", location=places, age=ages).round().astype(np.int64),
    )


if __name__ == "__main__":
    main()
