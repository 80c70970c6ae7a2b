"""Run the manual's examples, and rewrite the output and the pictures that its pages show.

Each page runs from top to bottom in an empty folder that holds a copy of data/.

- A block of `sh` or `python` is run, and a `text` block right after it shows what it prints.
- A block whose first line is a comment such as `# plans.toml` is saved under that name.
- A block under `<!-- not run -->` is passed over.
- A picture under `<!-- from FILE -->` is that file. Under `<!-- from report.html SELECTOR -->` it
  is that part of the report in Chromium, which needs `chromedriver`.
"""

import argparse
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any
from unittest.mock import patch

from click.testing import CliRunner
from PIL import Image
from selenium import webdriver

from abm_sandwich.cli.main import main as abm_sandwich

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
STEP = re.compile(
    r"(?P<skipped><!-- not run -->\n)?"
    r"```(?P<language>sh|python|toml)\n(?P<code>[^`]*)```\n(?:\n```text\n(?P<shown>[^`]*)```\n)?"
    r"|<!-- from (?P<source>\S+) ?(?P<selector>.*) -->\n!\[[^]]*\]\((?P<picture>.+)\)"
)
FILE_NAME = re.compile(r"# (\w+\.(?:py|toml))\n")
PROGRESS_BAR = re.compile(r"^.* ━+ .*\n", re.MULTILINE)
COLOURS = 128
FRAME = "padding: 12px 20px; min-width: 720px; position: relative; background: white"

# Takes a file that an example wrote, the part of it to show, and the picture's path.
Draw = Callable[[Path, str, Path], None]


def follow(page: Path, folder: Path, draw: Draw) -> str:
    """Follow a page in the empty `folder`, and return its text with the output as it now is."""
    shutil.copytree(ROOT / "data", folder / "data")
    names: dict[str, Any] = {"__name__": "__main__"}

    def take(step: re.Match[str]) -> str:
        if step["picture"]:
            draw(folder / step["source"], step["selector"], page.parent / step["picture"])
        elif not step["skipped"]:
            printed = run_block(step["language"], step["code"], names)
            if step["shown"] is not None:
                lines = "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
                return f"{step.string[step.start() : step.start('shown')]}{lines}```\n"
        return step[0]

    with chdir(folder), patch.object(sys, "path", [str(folder), *sys.path]):
        return STEP.sub(take, page.read_text(encoding="utf-8"))


def run_block(language: str, code: str, names: dict[str, Any]) -> str:
    """Save or run a block, and return what it printed. Python's variables last in `names`."""
    if file := FILE_NAME.match(code):
        Path(file[1]).write_text(code, encoding="utf-8")
        return ""
    if language == "toml":
        tomllib.loads(code)
        return ""
    if language == "sh":
        return "".join(map(run_command, code.replace("\\\n", "").splitlines()))
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_command(line: str) -> str:
    """What a line of shell prints. Our own command runs in this process, to save its start-up."""
    if not line.startswith("abm-sandwich "):
        return subprocess.check_output(line, shell=True, text=True)
    command, _, pipe = line.partition(" | ")
    result = CliRunner().invoke(abm_sandwich, shlex.split(command)[1:], catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"{line}\n{result.output}")
    if pipe:
        return subprocess.check_output(pipe, shell=True, text=True, input=result.stdout)
    return PROGRESS_BAR.sub("", result.output)


def draw_picture(source: Path, selector: str, picture: Path) -> None:
    """Save an image, or a part of a report, with few colours so that the file is small."""
    png = screenshot(source, selector) if selector else source.read_bytes()
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(picture, optimize=True)


def screenshot(report: Path, selector: str) -> bytes:
    options = webdriver.ChromeOptions()
    # Chromium's own sandbox cannot start in a container.
    for argument in ("--headless", "--no-sandbox", "--window-size=1100,2400"):
        options.add_argument(argument)
    service = webdriver.ChromeService(shutil.which("chromedriver") or "chromedriver")
    with webdriver.Chrome(options, service) as browser:
        browser.get(report.as_uri())
        part = browser.find_element("css selector", selector)
        browser.execute_script("arguments[0].style.cssText += arguments[1]", part, FRAME)
        # A screenshot holds only what is in the window.
        browser.execute_script("arguments[0].scrollIntoView()", part)
        return part.screenshot_as_png


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="by default, all")
    for page in parser.parse_args().pages:
        print(page)
        with tempfile.TemporaryDirectory() as folder:
            text = follow(page.resolve(), Path(folder), draw_picture)
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
