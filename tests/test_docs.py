"""The manual's examples run, its links lead somewhere, and its reference lists everything."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import click
import pandas as pd
import pytest

import abm_sandwich as sw
from abm_sandwich import compartmental, report
from abm_sandwich.cli.main import SUMMARIES, main
from abm_sandwich.model.diseases import DISEASES, SEVERITY

ROOT = Path(__file__).parents[1]
manual = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts" / "make_manual.py")))
REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
PUBLIC = {name: package for package in (sw, report, compartmental) for name in package.__all__}


def words_in_code(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def check_picture(source, selector, picture):
    assert picture.is_file()
    assert source.is_file()
    if part := selector.partition(" ")[0]:
        tag = f'id="{part[1:]}"' if part.startswith("#") else f"<{part}>"
        assert tag in source.read_text(encoding="utf-8")


def key_columns(folder):
    """The columns that the reference promises in place of `location`, given a run's counts."""
    if not (folder / "counts.csv").exists():
        return "location"
    values = pd.read_csv(folder / "counts.csv").nunique()
    return ",".join(["location", *(k for k in ("age_group", "stream") if values.get(k, 0) > 1)])


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_write_the_files_that_the_reference_lists(page, tmp_path):
    assert "```text\n```" not in manual.follow(page, tmp_path, check_picture)
    for table in (tmp_path / "out").rglob("*.csv"):
        header, keys = table.read_text().partition("\n")[0], key_columns(table.parent)
        rows = [row for row in REFERENCE.splitlines() if f"`{table.name}`" in row]
        if table.name.startswith("scores"):
            assert rows
            assert set(header.split(",")) <= words_in_code(REFERENCE)
        else:
            promised = [row.replace("location", keys) for row in rows]
            assert any(f"`{header}`" in row for row in promised), f"{table.name}: {header}"


def test_the_reference_gives_each_disease_its_periods_and_severity():
    def spell(span, percent=False):
        return "–".join(f"{end * (100 if percent else 1):g}" for end in span) + "%" * percent

    for name, known in DISEASES.items():
        cells = [spell(known.get(key, ())) for key in ("latent_days", "infectious_days", "R0")]
        cells += [spell(SEVERITY[name][kind], percent=True) for kind in ("admissions", "deaths")]
        assert f"| `{name}` | {' | '.join(cells)} |".replace("  ", " ") in REFERENCE


def test_the_reference_lists_every_public_name():
    assert set(PUBLIC) - words_in_code(REFERENCE.partition("\n## Python\n")[2]) == set()


def test_the_members_that_the_reference_lists_exist():
    rows = re.findall(r"^\| `([A-Z]\w+)(.*)", REFERENCE.partition("\n## Python\n")[2], re.MULTILINE)
    assert len(rows) > 10
    for name, row in rows:
        kind = getattr(PUBLIC[name], name)
        members = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
        assert set(re.findall(r"(?:^|`)\.(\w+)", row)) <= members, name


@pytest.mark.parametrize("name", SUMMARIES)
def test_the_reference_lists_every_command_and_option(name):
    command = main.get_command(click.Context(main), name)
    options = [option for option in command.params if isinstance(option, click.Option)]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    assert re.search(rf"^(\||###) `{name} ", REFERENCE, re.MULTILINE)
    assert flags - words_in_code(REFERENCE) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*manual.PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
