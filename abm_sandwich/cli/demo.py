"""The command `abm-sandwich demo`."""

from pathlib import Path
from typing import Any

import click

import abm_sandwich as sw
from abm_sandwich.cli import outputs
from abm_sandwich.files import write_csv

EXAMPLE = Path(__file__).with_name("demo.csv")
RUNS = 20_000
STEPS = 600
HORIZON = 4
HELD_OUT_DATES = 6
WEEKS_APART = 2


@click.command()
@outputs.out_option
def command(out: Path) -> None:
    """Fill a bank, train a calibrator, and forecast twelve made-up towns with all three heads.

    Cold weather and the holidays move these towns' cases, and the ABM knows of neither.
    """
    from abm_sandwich.evaluation.earlier_run import COUNTS_FILE, counts_table

    with outputs.staging(out, (*outputs.SANDWICH_FILES, "scores.csv")) as folder:
        towns = sw.read_epicurves(EXAMPLE, count_column="cases", covariates=["temperature"])
        bank = sw.simulate_bank(sw.Model.preset("weekly"), RUNS, seed=1, progress=True)
        calibrator = sw.train_calibrator(bank, seed=2, steps=STEPS, progress=True)

        last = len(towns[0]) - 1 - HORIZON
        today, first = (towns[0].day_at(last - back * WEEKS_APART) for back in (0, HELD_OUT_DATES))
        past = [town.until(today) for town in towns]
        # The heads learn the temperature's effect once, from before the first held-out date.
        before = [town.until(first) for town in towns]
        corrector = sw.train_corrector(before, calibrator=calibrator, progress=True)
        trained: dict[str, Any] = {"calibrator": calibrator, "corrector": corrector}
        replay = sw.backtest(
            past, HORIZON, start=first, every=WEEKS_APART, progress=True, **trained
        )
        closure = sw.Intervention(start=towns[0].day_at(last + 1), contact_scale=0.8)
        result = sw.run_sandwich(past, HORIZON, interventions=[closure], progress=True, **trained)

        scores = replay.scores()
        click.echo(f"Held-out scores over {HELD_OUT_DATES} forecast dates (lower WIS is better):")
        outputs.show_scores(scores)
        outputs.write_sandwich_tables(result, folder)
        write_csv(counts_table(past), folder / COUNTS_FILE)
        write_csv(scores, folder / "scores.csv")
        command = outputs.command_line()
        sw.write_report(
            result, folder / "report.html", command=command, held_out=towns, scores=scores
        )
