"""Runs fastshuffle and its peers in turn, checks that they agree and prints the ratios."""

import argparse
import fnmatch
import sys
from functools import partial
from pathlib import Path

from bench import page, process, report, standings
from bench.compare import Plan, compare, input_path, line_up
from bench.digests import BenchError
from bench.options import HERE, add_common_options
from bench.verdicts import judge
from bench.workload import Workload
from bench.workloads import discover

PAGE = process.ROOT / "docs" / "benchmarks.md"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="a name or a pattern (default: all)")
    add_common_options(parser)
    add("--peers", default="", metavar="A,B|fastest|all", help="default: those of the target")
    add("--results", type=Path, default=HERE / "results", metavar="DIR", help="holds the JSON")
    add("--inputs-only", action="store_true", help="make the inputs and run nothing")
    add("--peers-only", action="store_true", help="leave fastshuffle's own row out")
    add("--cold", action="store_true", help="do not warm memory before each timed run")
    add("--list", action="store_true", help="list the workloads and their peers")
    add("--page", action="store_true", help="redraw docs/benchmarks.md and run nothing")
    return parser


def choose(patterns: list[str], plan: Plan) -> list[Workload]:
    """Return the workloads to run. Raises ValueError for a request that makes no sense."""
    known = discover()
    chosen = {}
    for pattern in patterns or ["*"]:
        if not (names := fnmatch.filter(known, pattern)):
            raise ValueError(f"no workload matches {pattern!r}; there are: {', '.join(known)}")
        chosen |= {name: known[name] for name in names}
    peers = {peer.name for workload in chosen.values() for peer in workload.peers}
    if plan.peers not in ({"all"}, {"fastest"}) and (unknown := plan.peers - peers):
        raise ValueError(f"no peer {min(unknown)!r} here; there are: {', '.join(sorted(peers))}")
    return list(chosen.values())


def run(workload: Workload, plan: Plan) -> report.Outcome:
    print(f"\n{workload.name}: {workload.summary}", flush=True)
    try:
        results = compare(workload, plan)
    except BenchError as error:
        print(f"  FAILED: {error}", file=sys.stderr)
        return report.Outcome(workload, error=str(error))
    outcome = report.Outcome(workload, results, judge(workload, results))
    report.print_results(results)
    report.print_verdicts(outcome)
    return outcome


def main(argv: list[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(argv)
    peers = frozenset(filter(None, options.peers.split(",")))
    plan = Plan(
        options.data.resolve(),
        options.scale,
        options.runs,
        peers,
        not options.peers_only,
        options.cold,
    )
    try:
        workloads = choose(options.workloads, plan)
    except ValueError as error:
        parser.error(str(error))

    if options.list:
        for workload in workloads:
            names = [f"({peer.name})" if peer.extra else peer.name for peer in workload.peers]
            print(f"{workload.name:<30}{workload.summary}: {', '.join(names) or 'no peers'}")
        return 0
    if options.page:
        try:
            newest = partial(standings.newest, options.results, discover())
            page.redraw(PAGE, newest(), newest(page.LARGE_SCALE))
        except BenchError as error:
            parser.error(str(error))
        print(f"Redrew {PAGE}")
        return 0
    if options.inputs_only:
        paths = {input_path(w, each, plan) for w in workloads for each, _ in line_up(w, plan)}
        print(*sorted(paths), sep="\n")
        return 0

    process.compile_package()
    outcomes = [run(workload, plan) for workload in workloads]
    if len(outcomes) > 1:
        print("\nSummary")
        for outcome in outcomes:
            report.print_verdicts(outcome, outcome.workload.name)
    if plan.scale != 1 or plan.runs < 3:
        print("\nTargets are stated for --scale 1 and at least 3 runs.")
    print(f"\nSaved {report.save(outcomes, plan, options.results)}")
    return int(any(outcome.error for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
