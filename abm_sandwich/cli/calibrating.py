"""The options that say how to calibrate, shared by the commands that do."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from abm_sandwich.cli.reading import CaseReader, tell
from abm_sandwich.errors import InputError
from abm_sandwich.model.diseases import DISEASES

if TYPE_CHECKING:
    from abm_sandwich.data.epicurve import Epicurve
    from abm_sandwich.forecasting.posterior import Posterior

_NUMBER = r"(\d*\.?\d+(?:[eE]-?\d+)?)\s*(%?)"


class SpanType(click.ParamType):
    """Parses a value such as 4 or 5%, or a range such as 3-5 or 1-5%."""

    name = "value|low-high"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, float]:
        """Return the low and high ends, which are equal for a single value."""
        match = re.fullmatch(rf"{_NUMBER}(?:\s*(?:-|–|:|\.\.|,|to)\s*{_NUMBER})?", value.strip())
        if match is None:
            self.fail(f"{value!r} is neither a number nor a range such as 3-5.", param, ctx)
        low, low_sign, high, high_sign = match.groups()
        unit = 100 if low_sign or high_sign else 1
        return float(low) / unit, float(high or low) / unit


known_option = click.option(
    "--known",
    metavar="NAME=VALUE",
    multiple=True,
    help="Fix a parameter of a model that takes it as known. Repeatable.",
)
incomplete_option = click.option(
    "--incomplete",
    type=click.IntRange(min=0),
    metavar="K",
    help="The last K counts are still being reported.  [default: those that look so]",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same result.",
)

_OPTIONS = [
    click.option(
        "--calibrator",
        type=click.Path(path_type=Path),
        help="A file from `train`.  [default: the packaged one]",
    ),
    click.option(
        "--model",
        metavar="PRESET|TOML",
        help="Another model, whose calibrator is trained on first use. With --calibrator, "
        "the model that names its function.",
    ),
    click.option(
        "--disease", metavar="NAME", help=f"Use the published periods of {', '.join(DISEASES)}."
    ),
    click.option(
        "--latent-days", type=SpanType(), help="Days from infection to being infectious; 0 is SIR."
    ),
    click.option("--immune", type=SpanType(), help="The share immune before the outbreak."),
    click.option(
        "--infectious-days",
        type=SpanType(),
        help="Days for which a case is infectious, as 4 or 3-5.",
    ),
    click.option(
        "--reported-share",
        type=SpanType(),
        help="The share of infections that are counted, as 0.2 or 1-5%.",
    ),
    click.option(
        "--delay-days",
        metavar="[STREAM=]D",
        multiple=True,
        help="Mean days from becoming infectious to being counted, as 18 or deaths=14-21.  "
        "[default: by the kind of count]",
    ),
    click.option(
        "--contacts",
        metavar="NAME|FILE",
        help="Who meets whom, by age: a country or US state, or a CSV matrix of your own.",
    ),
    known_option,
    incomplete_option,
    click.option(
        "--draws",
        type=int,
        metavar="N",
        help="Posterior draws; a function runs once for each.  [default: 1000]",
    ),
    seed_option,
]


def calibration_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to the command as `settings`: arguments of `calibrate`."""

    @functools.wraps(command)
    def with_settings(
        calibrator: Path | None, model: str | None, known: Sequence[str], **arguments: Any
    ) -> None:
        from abm_sandwich.default_calibrators import model_of, resolve

        names = ["disease", "infectious_days", "latent_days", "reported_share", "immune"]
        settings = {
            name: arguments.pop(name) for name in [*names, "contacts", "incomplete", "seed"]
        }
        settings["calibrator"] = resolve(calibrator, 1, model) if calibrator or model else None
        settings["known"] = known_values(known)
        settings["delay_days"] = _delays(arguments.pop("delay_days"))
        if (draws := arguments.pop("draws")) is not None:
            settings["draws"] = draws
        given = settings["calibrator"] and model_of(settings["calibrator"])
        if given and given.runs_user_code and "count_column" in arguments:
            arguments["observed"] = given.observe
        command(settings=settings, **arguments)

    for option in reversed(_OPTIONS):
        option(with_settings)
    return with_settings


def usable_curves(
    curves: "Sequence[Epicurve]", reader: CaseReader, settings: dict[str, Any]
) -> "list[Epicurve]":
    """Return the series that can be forecast, and add the others to the reader's failures."""
    from abm_sandwich.calibration.knowledge import Knowledge
    from abm_sandwich.calibration.requirements import check_curve
    from abm_sandwich.data.panel import Panel
    from abm_sandwich.data.scales import as_counts
    from abm_sandwich.default_calibrators import model_of, resolve
    from abm_sandwich.forecasting.observed import with_companions
    from abm_sandwich.model.age_groups import ALL_AGES

    model = model_of(resolve(settings["calibrator"], curves[0].step_days))
    usable, refused, left_out = [], [], set()
    counts: Sequence[Epicurve] = as_counts(curves)[0]
    if len(model.observe) > 1:
        counts = with_companions(Panel.of(counts), model)
    for curve, counted in zip(curves, counts, strict=True):
        # A total comes before its age groups, which need it unless they have populations.
        if counted.population is None and curve.key._replace(age_group=ALL_AGES) in left_out:
            continue
        try:
            check_curve(counted, model, Knowledge(incomplete=settings["incomplete"]))
            usable.append(curve)
        except InputError as error:
            refused.append((curve.location, str(error)))
            left_out.add(curve.key)
    if not usable:
        raise InputError(refused[0][1])
    tell("Left out", [message for _, message in refused])
    reader.failures += refused
    return usable


def tell_warnings(posteriors: "Sequence[Posterior]") -> None:
    """Print each posterior's warnings to standard error, once though several series share it."""
    from abm_sandwich.data.keys import key_columns, series_name

    distinct = {posterior.curve.key: posterior for posterior in posteriors}.values()
    columns = key_columns([posterior.curve for posterior in distinct])
    named = [(series_name(posterior.curve, columns), posterior.warnings) for posterior in distinct]
    tell("Warning", [f"{name}: {text}" for name, texts in named for text in texts])


def known_values(texts: Sequence[str]) -> dict[str, float]:
    """Parse the NAME=VALUE texts of `--known`."""
    return dict(map(_named_value, texts))


def _delays(texts: Sequence[str]) -> Any:
    """Parse `--delay-days` into one range, or a range for each stream."""
    parts = [text.rpartition("=") for text in texts]
    spans = {stream.strip(): SpanType().convert(days, None, None) for stream, _, days in parts}
    if len(spans) < len(texts) or ("" in spans and len(spans) > 1):
        raise InputError("Give one --delay-days D, or one --delay-days STREAM=D for each stream.")
    return spans.get("", spans or None)


def _named_value(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--known takes NAME=VALUE, as recovery_rate=0.2; got {text!r}.") from None
