"""A made-up hub for RSV, with other names, levels and numbers than the CDC's hubs."""

import datetime as dt
import json

import numpy as np
import pandas as pd
from reporting_tools import SATURDAY

WEEKS = [str(SATURDAY + dt.timedelta(weeks=week)) for week in range(32)]
ROUND = WEEKS[16]
POPULATIONS = {"ALL": 6_000_000, "01": 1_000_000, "02": 2_000_000, "03": 3_000_000}
COUNT, SHARE = "wk inc rsv hosp", "wk inc rsv prop ed visits"
CHANGE, PEAK, PEAK_WEEK = "wk rsv hosp rate change", "peak inc rsv hosp", "peak week inc rsv hosp"
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
CATEGORIES = ["large_decrease", "decrease", "stable", "increase", "large_increase"]
SAMPLES = 40


def model_task(target, outputs, units="count", kind="continuous", is_step_ahead=True):
    ids = {
        "reference_date": WEEKS[10:26],
        "target": [target],
        "horizon": [-1, 0, 1, 2] if is_step_ahead else None,
        "location": list(POPULATIONS),
        "target_end_date": WEEKS if is_step_ahead else None,
    }
    about = {
        "target_id": target,
        "target_name": target,
        "target_units": units,
        "target_keys": {"target": target},
        "target_type": kind,
        "is_step_ahead": is_step_ahead,
    }
    return {
        "task_ids": {name: {"required": None, "optional": values} for name, values in ids.items()},
        "output_type": outputs,
        "target_metadata": [about | ({"time_unit": "week"} if is_step_ahead else {})],
    }


def output(ids, is_required=False, **value):
    value = {"type": "double", "minimum": 0, **value}
    return {"output_type_id": {"required": ids}, "is_required": is_required, "value": value}


def samples(**value):
    rules = {
        "type": "character",
        "max_length": 6,
        "min_samples_per_task": SAMPLES,
        "max_samples_per_task": SAMPLES,
        "compound_taskid_set": ["reference_date", "location", "target"],
    }
    value = {"type": "double", "minimum": 0, **value}
    return {"output_type_id_params": rules, "is_required": False, "value": value}


def tasks():
    quantiles = {"quantile": output(LEVELS, is_required=True)}
    model_tasks = [
        model_task(COUNT, {**quantiles, "sample": samples(type="integer"), "mean": output(None)}),
        model_task(
            SHARE,
            {"quantile": output(LEVELS, maximum=1), "sample": samples(maximum=1)},
            "proportion",
        ),
        model_task(CHANGE, {"pmf": output(CATEGORIES, maximum=1)}, "rate per 100,000", "ordinal"),
        model_task(PEAK, quantiles, is_step_ahead=False),
        model_task(PEAK_WEEK, {"pmf": output(WEEKS[8:28])}, kind="date", is_step_ahead=False),
    ]
    due = {"relative_to": "reference_date", "start": -6, "end": -3}
    round_ = {"round_id_from_variable": True, "round_id": "reference_date"}
    return {
        "schema_version": "https://raw.githubusercontent.com/hubverse-org/schemas/main/v5.0.0/tasks-schema.json",
        "rounds": [{**round_, "model_tasks": model_tasks, "submissions_due": due}],
    }


def time_series():
    """A wave that peaks in week 18. Each week is first published, on a Wednesday, a fifth short."""
    rng, people = np.random.default_rng(0), np.array(list(POPULATIONS.values()))
    wave = 1e-5 + 1e-4 * np.exp(-(((np.arange(20) - 18) / 6) ** 2))
    final = rng.poisson(people[1:, None] * wave * np.exp(rng.normal(0, 0.08, 20)))
    first = rng.binomial(final, 0.8)
    rows = []
    for release in range(6, 20):
        parts = np.c_[final[:, :release], first[:, release]]
        as_of = str(dt.date.fromisoformat(WEEKS[release]) + dt.timedelta(4))
        for (place, week), count in np.ndenumerate(np.vstack([parts.sum(axis=0), parts])):
            cell = (as_of, WEEKS[week], list(POPULATIONS)[place])
            rows += [(*cell, COUNT, count), (*cell, SHARE, round(400 * count / people[place], 5))]
    columns = ["as_of", "target_end_date", "location", "target", "observation"]
    return pd.DataFrame(rows, columns=columns)


def write_hub(folder, config=None):
    schema = {
        "properties": {"team_abbr": {"maxLength": 8}, "license": {"enum": ["CC0-1.0"]}},
        "required": ["team_abbr", "model_abbr", "license"],
    }
    places = pd.Series(POPULATIONS, name="population").rename_axis("location")
    files = {
        "hub-config/tasks.json": json.dumps(config or tasks()),
        "hub-config/admin.json": json.dumps({"file_format": ["csv"]}),
        "hub-config/model-metadata-schema.json": json.dumps(schema),
        "auxiliary-data/locations.csv": places.to_csv(),
        "target-data/time-series.csv": time_series().to_csv(index=False),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
