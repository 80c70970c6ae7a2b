"""The README's and the tutorial's examples run, and the reference names everything."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from abm_sandwich.cli.main import SUMMARIES, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names, commands = {}, 0
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^abm-sandwich (.*)", code.replace("\\\n", ""), re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line, comments=True))
            assert result.exit_code == 0, f"{line}\n{result.output}"
            commands += 1
    assert commands
    assert "sw" in names
    assert list(tmp_path.rglob("report.html"))


def test_the_reference_has_every_public_name_and_option():
    reference = (ROOT / "docs" / "reference.md").read_text()
    public = re.findall(r" as (\w+)", (ROOT / "abm_sandwich" / "__init__.pyi").read_text())
    assert [name for name in public if f"`{name}" not in reference] == []
    manual = "".join(page.read_text() for page in PAGES)
    commands = [main.get_command(click.Context(main), name) for name in SUMMARIES]
    options = {p.opts[0] for c in commands for p in c.params if isinstance(p, click.Option)}
    assert {option for option in options if not re.search(rf"{option}(?![\w-])", manual)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
