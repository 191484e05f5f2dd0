"""Under `make sanitize`: the instrumented build is the one in use, and it catches real misuse."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

ACTIVE = os.environ.get("FASTSHUFFLE_SANITIZE", "").split(",")

# Each breaks a precondition of the private core, which the public classes never do.
MISUSES = {
    "address": (
        "heap-use-after-free",
        """
        import ctypes
        from fastshuffle._core.sources import BlockReader
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        address = libc.malloc(64)
        libc.free(ctypes.c_void_p(address))
        freed = memoryview((ctypes.c_char * 64).from_address(address)).cast("B")
        BlockReader(freed, 0, 64, 1, None, None).drain()
        """,
    ),
    "undefined": (
        "runtime error",
        """
        from fastshuffle._core.kvbuffer import KVBuffer
        KVBuffer.__new__(KVBuffer).release()  # It has no ring.
        """,
    ),
    "thread": (
        "data race",
        """
        from fastshuffle._core.collector import Collector
        from fastshuffle._core.encoder import Encoder
        from fastshuffle._core.kvbuffer import KVBuffer, Spill
        buffer = KVBuffer(16 << 20)
        collector = Collector(buffer, Encoder([]))
        collector.add_keys(n * 7919 % 50_000 for n in range(50_000))
        collector.flush()
        region = buffer.seal()
        for spill in [Spill(region), Spill(region)]:
            spill.wait()
        """,
    ),
}


@pytest.mark.parametrize("sanitizer", [name for name in MISUSES if name in ACTIVE])
def test_a_fault_ends_the_process(sanitizer):
    report, code = MISUSES[sanitizer]
    done = subprocess.run([sys.executable, "-c", dedent(code)], capture_output=True, text=True)
    assert done.returncode and report in done.stderr, done.stderr
    assert "csrc/" in done.stderr
