"""Print the lowest version of each dependency that pyproject.toml allows, as pins for pip.

torch is left out: its lowest version is the one in constraints.txt, which every test run has.
"""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if not requirement.startswith("torch"):
        print(requirement.replace(">=", "=="))
