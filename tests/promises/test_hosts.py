"""Jobs run from wherever Python does: threads, daemonic processes and notebooks."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from textwrap import dedent

import psutil
import pytest
from programs import run_code, run_python
from promises.waiting import wait_until

import fastshuffle as fs


def test_many_threads_run_jobs_at_once(scratch):
    def run(divisor):
        settings = {"workers": divisor % 2, "sort_buffer": "16KB", "tmp": scratch}
        with (
            fs.mapreduce(range(3000), lambda n: [(n % divisor, n)], "count", **settings) as counts,
            fs.sort(range(3000), lambda n: n % divisor, **settings) as numbers,
        ):
            assert dict(counts) == dict.fromkeys(range(divisor), 3000 // divisor)
            assert list(numbers) == sorted(range(3000), key=lambda n: n % divisor)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [2, 3, 4, 5, 6, 10]))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_daemonic_process_may_have_workers(tmp_path, scratch, method):
    code = """
        import multiprocessing, os, sys, fastshuffle as fs

        def run(tmp):
            result = fs.mapreduce(["ab"], lambda s: [(s, os.getpid())], workers=1, tmp=tmp)
            return [(key, pid != os.getpid()) for key, pid in result]

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(pool.apply(run, [sys.argv[2]]))
    """
    (script := tmp_path / "script.py").write_text(dedent(code))
    assert run_python(script, method, scratch).stdout == "[('ab', True)]\n"


def test_a_process_that_keeps_its_result_to_the_end_leaves_nothing(scratch):
    """multiprocessing ends its children without running what `atexit` holds."""
    code = """
        import multiprocessing, sys, fastshuffle as fs

        def run():
            global kept
            kept = fs.mapreduce([(1, 1)], tmp=sys.argv[1])

        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        process.join()
        print(process.exitcode)
    """
    assert run_code(code, scratch) == "0\n"


@pytest.fixture
def kernel(require, tmp_path, scratch, monkeypatch):
    require(find_spec("ipykernel"), "ipykernel")
    from jupyter_client.manager import KernelManager

    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    manager = KernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(env={**os.environ, "TMPDIR": str(scratch)})
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def test_a_notebook_runs_jobs_and_survives_an_interrupt(kernel, tmp_path, scratch):
    manager, client = kernel

    def cell(code):
        shown = []
        reply = client.execute_interactive(dedent(code), output_hook=shown.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(m["content"]["text"] for m in shown if m["content"].get("name") == "stdout")

    cell("""
        import dataclasses, pathlib, time, fastshuffle as fs

        @dataclasses.dataclass(frozen=True)
        class Rest:
            of: int

        def modulo(divisor):
            return lambda n: [(Rest(n % divisor), n)]
    """)
    job = "kept = fs.mapreduce(range(9), modulo(2), 'sum', workers={}); print(dict(kept))"
    assert cell(job.format(0)) == cell(job.format(2)) == "{Rest(of=0): 20, Rest(of=1): 16}\n"
    cell("del kept")

    mark = tmp_path / "mapping"
    stall = f"lambda _: pathlib.Path({str(mark)!r}).touch() or time.sleep(600)"
    client.execute(f"fs.mapreduce(range(2), {stall}, workers=2)", stop_on_error=False)
    wait_until(mark.exists)
    manager.interrupt_kernel()
    assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    assert not psutil.Process(manager.provisioner.pid).children()
    assert not any(scratch.iterdir())
    assert cell(job.format(1)).startswith("{Rest(of=0): 20")
