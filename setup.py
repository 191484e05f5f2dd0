"""Builds csrc/ as a static library and links it into each Cython module."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = ["-O3", "-g1", "-pthread", "-fvisibility=hidden", "-fno-plt"]
# Pairing two counters into one vector store stalls the next load of either.
FLAGS += ["-fno-tree-slp-vectorize"]
C_FLAGS = [*FLAGS, "-std=c11", "-D_GNU_SOURCE", "-D_DARWIN_C_SOURCE"]
LINK_FLAGS = ["-pthread"]

# For `make sanitize`. Python's own flags turn assertions off and make signed overflow wrap.
if sanitizers := os.environ.get("FASTSHUFFLE_SANITIZE"):
    checks = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-fno-wrapv", "-UNDEBUG"]
    C_FLAGS += [*checks, "-O1", "-fno-omit-frame-pointer"]
    FLAGS += [*checks, "-O0"]  # Optimizing the bindings would take longer than the tests do.
    LINK_FLAGS += checks


def files(folder: str, pattern: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob(pattern))


core = {
    "sources": files("csrc", "*.c"),
    "obj_deps": {"": files("csrc", "*.h")},
    "cflags": C_FLAGS,
}
modules = Extension(
    "*",
    ["fastshuffle/_core/*.pyx"],
    include_dirs=["csrc"],
    depends=files("csrc", "*.[ch]"),
    extra_compile_args=FLAGS,
    extra_link_args=LINK_FLAGS,
)

setup(
    libraries=[("fscore", core)],
    ext_modules=cythonize(
        [modules],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
