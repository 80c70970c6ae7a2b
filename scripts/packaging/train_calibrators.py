"""Rebuild the calibrators that ship in the package. Each takes under an hour on two cores."""

import argparse
import tempfile
from pathlib import Path

import abm_sandwich as sw

# Runs and training steps.
SIZES = {
    "daily": (6_000_000, 18_000),
    "weekly": (6_000_000, 16_000),
    "daily-prevalence": (1_000_000, 2_500),
    "epiworld-sir": (400_000, 4_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SIZES)
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[2] / "abm_sandwich/calibration/packaged"
    )
    args = parser.parse_args()
    for name in [args.only] if args.only else SIZES:
        runs, steps = SIZES[name]
        with tempfile.TemporaryDirectory() as folder:
            bank = sw.simulate_bank(sw.Model.preset(name), runs, seed=1, out=folder, progress=True)
            calibrator = sw.train_calibrator(bank, seed=2, steps=steps, progress=True)
        calibrator.save(args.out / f"{name}.safetensors")
        print(name, calibrator.to_frame().to_string(index=False), sep="\n")


if __name__ == "__main__":
    main()
