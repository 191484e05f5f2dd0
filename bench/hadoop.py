"""Runs real Hadoop jobs through LocalJobRunner, from the jars in PySpark's wheel."""

import importlib.util
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench.contenders.cores import CORES
from bench.contenders.jvm import loopback_option
from bench.workload import Contender, Files

JARS = (
    "hadoop-client-api",
    "hadoop-client-runtime",
    "slf4j-api",
    "jcl-over-slf4j",
    "lz4-java",
    "snappy-java",
)

# Large splits that each fit the sort buffer, on every core, with no wait for the status poll.
TUNED = {
    "mapreduce.local.map.tasks.maximum": CORES,
    "mapreduce.local.reduce.tasks.maximum": CORES,
    "mapreduce.job.reduces": CORES,
    "mapreduce.task.io.sort.mb": 400,
    "mapreduce.task.io.sort.factor": 100,
    "mapreduce.input.fileinputformat.split.minsize": 100 << 20,
    "mapreduce.client.completion.pollinterval": 50,
    "io.file.buffer.size": 1 << 17,
}


def jars() -> list[Path]:
    spec = importlib.util.find_spec("pyspark")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("Hadoop's jars come with pyspark, which is not installed")
    folder = Path(spec.origin).parent / "jars"
    return [jar for name in JARS for jar in sorted(folder.glob(f"{name}-[0-9]*.jar"))]


def compile_java(source: Path, folder: Path) -> str:
    """Compile `source` against Hadoop into `folder`, and return the class path that runs it."""
    class_path = os.pathsep.join(map(str, [folder, *jars()]))
    subprocess.run(["javac", "-cp", class_path, "-d", folder, source], check=True)
    return class_path


def java_command(source: Path, scratch: Path, properties: Mapping[str, object]) -> list[str]:
    """Compile a Hadoop Tool and return the command that runs it, up to its own arguments."""
    local = {
        "hadoop.tmp.dir": scratch,
        "mapreduce.jobtracker.staging.root.dir": scratch / "staging",
    }
    return [
        "java",
        "-XX:+UseParallelGC",
        "-XX:MaxRAMPercentage=50",
        f"-Djava.io.tmpdir={scratch}",
        loopback_option(scratch),
        *("-cp", compile_java(source, scratch), source.stem),
        *(f"-D{name}={value}" for name, value in {**local, **properties}.items()),
    ]


def hadoop(job: str, extra: bool = True) -> Contender:
    """Run the Tool in bench/java/JOB.java on the input and the output."""
    source = Path(__file__).parent / "java" / f"{job}.java"

    def command(files: Files) -> list[str | Path]:
        return [*java_command(source, files.scratch, TUNED), files.input, files.output]

    return Contender("hadoop", command, ("pyspark",), ("java", "javac"), extra)
