"""Correct another model's forecasts from Python, as `abm-sandwich correct` does.

Usage: python scripts/correct_forecasts.py FORECASTS CASES [POPULATIONS]
"""

import sys

import abm_sandwich as sw

if len(sys.argv) not in (3, 4):
    raise SystemExit(__doc__)
observed = sw.read_epicurves(sys.argv[2], population=sys.argv[3] if len(sys.argv) == 4 else None)
forecasts = sw.read_forecasts(sys.argv[1], step_days=observed[0].step_days)

correction = sw.correct(forecasts, observed, progress=True)
print(correction.scores.round(3).to_string(index=False))
print(correction.verdict)
print(correction.to_frame().head())
