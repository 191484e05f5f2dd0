"""The microbenchmarks still run."""

from programs import ROOT, run_python


def test_every_stage_runs_at_a_tiny_size(tmp_path):
    options = "--benchmark-disable", "--records=300", f"--basetemp={tmp_path}", "-pno:cacheprovider"
    printed = run_python("-m", "pytest", "bench/micro", "-v", *options, cwd=ROOT).stdout
    for stage in ("encode", "collect", "sort", "spill", "merge", "decode"):
        assert f"test_{stage}[" in printed
