"""Real `dask scheduler` and `dask worker` processes, with a folder for each worker."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WITH_HELPERS = {**os.environ, "PYTHONPATH": f"{ROOT}:{ROOT}/tests"}
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


class DaskCluster:
    """`options` go to the scheduler and every worker. `inside` is a prefix for a command."""

    def __init__(self, folder, *, host="127.0.0.1", options=(), security=None):
        self.folder, self.host, self.security = Path(folder), host, security
        self.workers = {}
        self._options = list(options)
        self._environment = {**os.environ, **ENVIRONMENT}
        self._environment["PYTHONPATH"] = WITH_HELPERS["PYTHONPATH"]
        self._processes, self._numbers = [], count()
        self.client = None

    def __enter__(self):
        from distributed import Client

        file = self.folder / "scheduler.json"
        try:
            self.scheduler = self._start(
                "scheduler", "scheduler", self.host, "--port=0", f"--scheduler-file={file}"
            )
            wait_until(lambda: file.exists() and file.read_text().endswith("}"))
            self.client = Client(
                scheduler_file=file, security=self.security, set_as_default=False, timeout=60
            )
        except BaseException:
            self.__exit__()
            raise
        self.address = self.client.scheduler.address
        return self

    def __exit__(self, *exception):
        if self.client:
            self.client.close()
        for process in self._processes:
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGKILL)
            process.wait()

    def start_worker(self, *options, host=None, inside=()):
        name = f"worker{next(self._numbers)}"
        self.workers[name] = self._start(
            name,
            "worker",
            host or self.host,
            self.address,
            "--no-nanny",
            "--nthreads=1",
            "--memory-limit=1GiB",
            f"--name={name}",
            f"--local-directory={self.folder / name}",
            *options,
            inside=inside,
        )
        return name

    def grow_to(self, size):
        """Have at least `size` live workers, and no dead one, known to the scheduler."""
        self.workers = {name: each for name, each in self.workers.items() if each.poll() is None}
        for _ in range(size - len(self.workers)):
            self.start_worker()
        wait_until(lambda: self.addresses().keys() == self.workers.keys())

    def addresses(self):
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return {facts["name"]: address for address, facts in workers.items()}

    def kill(self, name):
        process = self.workers.pop(name)
        process.kill()
        process.wait()

    def scratch_files(self):
        """List what jobs keep on the live workers, empty folders too."""
        return [
            os.path.join(parent, file)
            for name in self.workers
            for parent, _, files in os.walk(self.folder / name)
            if "fastshuffle-scratch" in parent
            for file in ["", *files]
        ]

    def _start(self, name, program, host, *options, inside=()):
        command = [*inside, sys.executable, "-m", "dask", program, f"--host={host}", *options]
        command += ["--no-dashboard", f"--dashboard-address={host}:0", *self._options]
        with open(self.folder / f"{name}.log", "wb") as log:
            process = subprocess.Popen(
                command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process
