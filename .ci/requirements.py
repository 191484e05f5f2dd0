"""Prints the requirements of one of the project's extras, a line each."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
waiting = sys.argv[1:]
while waiting:
    for requirement in project["optional-dependencies"][waiting.pop()]:
        name, _, extras = requirement.partition("[")
        if name == project["name"]:
            waiting += extras.removesuffix("]").split(",")
        else:
            print(requirement)
