"""Serve the map outputs in some folders to readers on other machines."""

import argparse
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from fastshuffle.errors import ConfigError

_SECRET_VARIABLE = "FASTSHUFFLE_SECRET"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Else "--secret WORD" would be taken for --secret-file.
    parser.allow_abbrev = False
    add = parser.add_argument
    add("folders", nargs="+", metavar="FOLDER", help="a folder of map outputs")
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add("--port", type=int, default=0, help="port to listen on (default: any free one)")
    add("--secret-file", metavar="FILE", help=f"holds the secret (default: ${_SECRET_VARIABLE})")
    add("--certificate", metavar="PEM", help="speak TLS with this certificate")
    add("--key", metavar="PEM", help="the certificate's private key")
    add("--ca", metavar="PEM", help="require a client certificate from this authority")


def run(arguments: argparse.Namespace) -> int:
    """Print the server's URL, then serve until interrupted or terminated."""
    from fastshuffle.shuffle.server import serve

    with serve(
        secret=_secret(arguments.secret_file),
        host=arguments.host,
        port=arguments.port,
        certificate=arguments.certificate,
        key=arguments.key,
        ca=arguments.ca,
    ) as server:
        for folder in arguments.folders:
            server.register(folder)
        with suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            print(server.url, flush=True)
            while True:
                time.sleep(1)  # Unlike pause(), this notices a signal that another thread took.
    return 0


def _secret(path: str | None) -> str:
    if path is None:
        if secret := os.environ.get(_SECRET_VARIABLE):
            return secret
        raise ConfigError(f"no secret: set {_SECRET_VARIABLE} or give --secret-file")
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot read the secret file {path} as UTF-8 text: {error}") from error
    if not secret:
        raise ConfigError(f"the secret file {path} is empty")
    return secret
