"""Calls the function that the third argument names."""

import gc
import importlib
import sys

source, output, name, *arguments = sys.argv[1:]
module, function = name.split(".")
if not function.startswith("ours"):
    gc.disable()  # The cyclic collector can double the time of a program that keeps its records.
program = getattr(importlib.import_module(f"{__package__}.{module}"), function)
program(source, output, *arguments)
