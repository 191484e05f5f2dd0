"""Keeps a JVM on this machine."""

import socket
from pathlib import Path


def loopback_option(folder: Path) -> str:
    """Return a JVM option that resolves this machine's name to loopback and asks no DNS."""
    hosts = folder / "hosts"
    hosts.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    return f"-Djdk.net.hosts.file={hosts}"
