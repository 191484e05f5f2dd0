"""Our settings: the budget, then any NAME=VALUE arguments after the input and the output."""

import sys

SETTINGS = {"memory": "256MB"}
for argument in sys.argv[3:]:
    name, _, value = argument.partition("=")
    SETTINGS[name] = int(value) if value.isdigit() else value
