"""Install from an sdist, a wheel and a git URL, each into a clean environment, and forecast there.

Needs the `dev` extra. The git URL installs the last commit, not the working tree.
"""

import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from fnmatch import filter as matching
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IN_WHEEL = (
    "abm_sandwich/__init__.pyi",
    "abm_sandwich/_core.pyi",
    "abm_sandwich/py.typed",
    "abm_sandwich/model/presets/sirconn.toml",
    "abm_sandwich/calibration/packaged/daily.safetensors",
    "abm_sandwich/calibration/packaged/weekly.safetensors",
    "abm_sandwich/cli/demo.csv",
    "*.dist-info/licenses/THIRD_PARTY_NOTICES.md",
)


def run(*command: object, folder: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=folder, check=True, stdout=subprocess.DEVNULL)


def forecast_from(source: object) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        venv.create(folder / "env", with_pip=True)
        programs = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
        pins = ("--constraint", ROOT / "constraints.txt")
        run(programs / "pip", "install", "--no-compile", *pins, source, folder=folder)
        shutil.copy(ROOT / "data" / "cases.csv", folder)
        options = ("--population", 100_000, "--out", "out")
        run(programs / "abm-sandwich", "forecast", "cases.csv", *options, folder=folder)
        for name in ("forecast.csv", "parameters.csv", "report.html"):
            if not (folder / "out" / name).exists():
                raise SystemExit(f"Installed from {source}, forecast wrote no {name}.")
    print(f"Installed and forecast from {source}")


def main() -> None:
    with tempfile.TemporaryDirectory() as dist:
        run(sys.executable, "-m", "build", "--outdir", dist, folder=ROOT)
        [sdist], [wheel] = Path(dist).glob("*.tar.gz"), Path(dist).glob("*.whl")
        names = zipfile.ZipFile(wheel).namelist()
        if missing := [pattern for pattern in IN_WHEEL if not matching(names, pattern)]:
            raise SystemExit(f"The wheel lacks {missing}.")
        for source in (wheel, sdist, f"git+{ROOT.as_uri()}"):
            forecast_from(source)


if __name__ == "__main__":
    main()
