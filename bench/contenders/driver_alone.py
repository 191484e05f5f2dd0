"""Runs a program of ours, and saves how its time divides between the driver and the tasks."""

import json
import sys
import time

import fastshuffle as fs
from bench.contenders.sessions import mapper, reducer


def run(source, output, program):
    if program == "sort":
        from fastshuffle.cli.main import main

        if status := main(["sort", "-S", "256M", source, "-o", output]):
            sys.exit(status)
    else:
        output += "/" if program == "folder" else ""
        fs.mapreduce(fs.read(source), mapper, reducer, output=output, memory="256MB")


def gaps(spans):
    """Return the seconds between the first start and the last end that no span covers."""
    idle, covered = 0, min(spans)[0]
    for start, end in sorted(spans):
        idle += max(start - covered, 0)
        covered = max(covered, end)
    return idle


def main(source, output, program, timing):
    start = time.time()
    from fastshuffle.job.driver import Driver

    drive, spans, seconds = Driver.run, [], {}

    def timed(driver):
        before = time.thread_time()
        maps, reducers = drive(driver)
        seconds["beside"] = time.thread_time() - before
        spans.extend((outcome.start, outcome.end) for outcome in (*maps, *reducers))
        return maps, reducers

    Driver.run = timed
    run(source, output, program)
    seconds |= {
        "before": min(spans)[0] - start,
        "between": gaps(spans),
        "after": time.time() - max(end for _, end in spans),
        "in tasks": sum(end - start for start, end in spans),
        "tasks": len(spans),
    }
    with open(timing, "w") as file:
        json.dump(seconds, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
