"""Time and peak memory of `import`, beside pandas reading the same files, as whole processes.

python scripts/benchmarks/importing.py [--runs 1000000]

The default size needs 2 GB of disk, and pandas needs as much memory.
"""

import argparse
import multiprocessing
import tempfile
from pathlib import Path

from bank import measure_python

DAYS = 50
RUNS_AT_ONCE = 20_000
MODEL = f"""days = {DAYS}
observe = ["cases"]
[priors]
size = {{ uniform = [1, 300] }}
growth = {{ uniform = [-0.05, 0.05] }}
"""


def write_runs(folder: Path, runs: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv as pcsv
    import pyarrow.parquet as pq

    rng, days = np.random.default_rng(1), np.arange(1, DAYS + 1)
    size, growth = rng.uniform(1, 300, runs), rng.uniform(-0.05, 0.05, runs)
    parameters = pa.table({"run": np.arange(runs), "size": size, "growth": growth})
    pcsv.write_csv(parameters, folder / "parameters.csv")
    (folder / "model.toml").write_text(MODEL)
    schema = pa.schema(dict.fromkeys(("run", "day", "cases"), pa.int64()))
    with (
        pcsv.CSVWriter(folder / "runs.csv", schema) as text,
        pq.ParquetWriter(folder / "runs.parquet", schema) as parquet,
    ):
        for some in np.array_split(np.arange(runs), -(-runs // RUNS_AT_ONCE)):
            cases = rng.poisson(size[some, None] * np.exp(growth[some, None] * days)).ravel()
            table = pa.table([some.repeat(DAYS), np.tile(days, len(some)), cases], schema=schema)
            text.write_table(table)
            parquet.write_table(table)


def report(runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak memory starts from its parent's, so the parent must stay small.
        writer = multiprocessing.Process(target=write_runs, args=(folder, runs))
        writer.start()
        writer.join()
        parameters, model = folder / "parameters.csv", folder / "model.toml"
        for kind in ("csv", "parquet"):
            file = folder / f"runs.{kind}"
            read = (
                f"import pandas as pd, sys; pd.read_{kind}(sys.argv[1]); pd.read_csv(sys.argv[2])"
            )
            theirs = measure_python("-c", read, file, parameters)
            options = ("--parameters", parameters, "--model", model, "--out", folder / kind)
            ours = measure_python("-m", "abm_sandwich", "import", file, *options)
            print(
                f"{runs:,} runs as {kind}: {ours.seconds:.1f} s and {ours.megabytes:,.0f} MB; "
                f"pandas {theirs.seconds:.1f} s and {theirs.megabytes:,.0f} MB; "
                f"{ours.seconds / theirs.seconds:.2f} × its time",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1_000_000)
    runs = parser.parse_args().runs
    report(runs // 10)
    report(runs)


if __name__ == "__main__":
    main()
