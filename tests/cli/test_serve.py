import argparse
import os
import signal
import subprocess
import sys

import pytest

from fastshuffle.cli import serve
from fastshuffle.errors import ConfigError
from fastshuffle.shuffle.client import Client

COMMAND = """
import argparse, sys
from fastshuffle.cli import serve
serve.add_arguments(parser := argparse.ArgumentParser())
sys.exit(serve.run(parser.parse_args()))
"""


@pytest.mark.parametrize(
    ("options", "secret", "stop"),
    [([], "from-env", signal.SIGTERM), (["--secret-file", "secret"], "from-file", signal.SIGINT)],
)
def test_serves_until_stopped(tmp_path, options, secret, stop):
    (tmp_path / "a").write_bytes(b"FSHUFFLE data")
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, ".", *options],
        cwd=tmp_path,
        env=os.environ | {"FASTSHUFFLE_SECRET": "from-env"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            with Client(secret) as client:
                assert client.fetch(process.stdout.readline().strip(), "a", 9, 4) == b"data"
            process.send_signal(stop)
            assert (process.wait(30), process.stdout.read()) == (0, "")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "set FASTSHUFFLE_SECRET"),
        (["--secret-file", "blank"], "blank is empty"),
        (["--secret-file", "absent"], "cannot read the secret file absent"),
    ],
)
def test_will_not_start_without_a_secret(tmp_path, monkeypatch, options, cause):
    monkeypatch.delenv("FASTSHUFFLE_SECRET", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blank").write_text("\n")
    serve.add_arguments(parser := argparse.ArgumentParser())
    with pytest.raises(ConfigError, match=cause):
        serve.run(parser.parse_args([".", *options]))
