"""What a fit needs that the user did not say, in plain sentences."""

import datetime as dt

import numpy as np

from abm_sandwich.data.epicurve import IMPORTED
from abm_sandwich.forecasting.heading import LIKELY
from abm_sandwich.forecasting.posterior import INTERVAL, Posterior
from abm_sandwich.model.days import Day
from abm_sandwich.report.wording import capital, counted, day, percent, span, whole

# Something is told if it is `LIKELY` to be at least this large: a change of contacts, a seasonal
# swing in their logarithm, and the share of the present counts that is not local spread.
CONTACT_CHANGE, SWING, SHARE = 1.5, 0.1, 0.25
# The largest share of the population that is called a community.
COMMUNITY = 0.5
# A shorter delay is less than a case's infectious days, over which Rt is blurred anyway.
DELAY_DAYS = 3
_RECENT_DAYS = 14


def assumptions(posterior: Posterior, daily_level: float, noun: str, is_count: bool) -> list[str]:
    """List what the fit rests on. The counts, of `noun`, are now at `daily_level` a day.

    A share or a rate was fitted as made-up counts, so no number of people is given for it.
    """
    if not posterior.has_present:
        return []
    sentences = (
        _contacts(posterior),
        _community(posterior) * is_count,
        _seasons(posterior),
        _background(posterior, noun),
        _imports(posterior, daily_level),
        _delay(posterior, noun),
    )
    return list(filter(None, sentences))


def unseen_days(posterior: Posterior) -> float:
    """Return the days of infections that no report shows yet, or 0 if they are too few to tell."""
    return posterior.delay_days if posterior.delay_days >= DELAY_DAYS else 0


def last_seen(posterior: Posterior) -> Day:
    """Return the last day whose infections the reports show."""
    curve, days = posterior.curve, round(unseen_days(posterior))
    end = curve.day_at(len(curve) - 1 - posterior.lag)
    return end - days if isinstance(end, int) else end - dt.timedelta(days)


def _is_likely(holds: np.ndarray) -> bool:
    return bool(np.mean(holds) >= LIKELY)


def _contacts(posterior: Posterior) -> str:
    change = posterior.main_draws.get("contact_change", np.ones(1))
    if _is_likely(change < 1 / CONTACT_CHANGE):
        lower, median, upper = map(percent, np.quantile(1 - change, INTERVAL).clip(0, 0.99))
        return (
            f"To fit these counts, the model needs a fall in contacts of about {median} from "
            f"their usual level (90% interval {lower} to {upper}). Control measures would look "
            "like this, and so would immunity that it was not told of (`--immune`)."
        )
    if _is_likely(change > CONTACT_CHANGE):
        lower, median, upper = np.quantile(change, INTERVAL)
        return (
            f"To fit these counts, the model needs about {median:.1f} times the usual contacts "
            f"(90% interval {lower:.1f} to {upper:.1f}). A strain that spreads more easily would "
            "look like this too."
        )
    return ""


def _community(posterior: Posterior) -> str:
    share, people = posterior.main_draws.get("community", np.ones(1)), posterior.curve.population
    if not people or not _is_likely(share < COMMUNITY):
        return ""
    lower, median, upper = (whole(float(f"{n:.2g}")) for n in people * np.quantile(share, INTERVAL))
    return (
        f"The outbreak is confined to a community of about {median} of the {whole(people)} people "
        f"(90% interval {lower} to {upper}), and does not spread beyond it."
    )


def _seasons(posterior: Posterior) -> str:
    swing = posterior.main_draws.get("seasonality", np.zeros(1))
    if not _is_likely(swing > SWING):
        return ""
    return (
        "Transmission follows the seasons, and is about "
        f"{percent(np.expm1(np.median(swing)))} above its mean at the height of each year."
    )


def _background(posterior: Posterior, noun: str) -> str:
    share = posterior.main_draws.get("other_share", np.zeros(1))
    if not _is_likely(share > SHARE):
        return ""
    return (
        f"About {percent(min(np.median(share), 0.99))} of the present {noun} are a steady "
        "background of other causes, which no plan changes."
    )


def _imports(posterior: Posterior, daily_level: float) -> str:
    curve, draws = posterior.curve, posterior.main_draws
    if IMPORTED in curve.companions:
        steps = _RECENT_DAYS // curve.step_days
        imported, cases = (
            np.nansum(c[-steps:]) for c in (curve.companions[IMPORTED], curve.counts)
        )
        return bool(imported) * (
            f"Of the {whole(cases)} cases in the last {span(steps, curve.unit)}, {whole(imported)} "
            "were imported. They infect others, and Rt counts only the infections caught here."
        )
    arrivals = draws.get("introductions", np.zeros(1)) * draws.get("reported_share", 1)
    if not daily_level or not _is_likely(arrivals > SHARE * daily_level):
        return ""
    return (
        f"About {percent(min(np.median(arrivals) / daily_level, 0.99))} of the present "
        "infections are imports, which Rt leaves out."
    )


def _delay(posterior: Posterior, noun: str) -> str:
    if not (days := round(unseen_days(posterior))):
        return ""
    return (
        f"{capital(noun)} follow infections by about {counted(days, 'day')} "
        f"(`--delay-days`). So Rt after {day(last_seen(posterior))} is a projection, and any "
        "action takes about that long to show."
    )
