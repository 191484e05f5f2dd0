"""Prints the requirements of one of the project's extras, or of its build, a line each."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text())
project = settings["project"]
needs = {**project["optional-dependencies"], "build": settings["build-system"]["requires"]}
waiting = sys.argv[1:]
while waiting:
    for requirement in needs[waiting.pop()]:
        name, _, extras = requirement.partition("[")
        if name == project["name"]:
            waiting += extras.removesuffix("]").split(",")
        else:
            print(requirement)
