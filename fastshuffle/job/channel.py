"""Messages between the driver and a worker. Importing `multiprocessing` would delay both."""

import os

from fastshuffle.io.assembly import write_all

_LENGTH_BYTES = 8


class Channel:
    """Owns a connected descriptor. One thread may send while another receives."""

    def __init__(self, descriptor: int) -> None:
        self._file = open(descriptor, "r+b", buffering=0)  # noqa: SIM115
        os.set_inheritable(descriptor, False)
        self.fileno, self.close = self._file.fileno, self._file.close

    def send(self, message: bytes) -> None:
        write_all(self.fileno(), len(message).to_bytes(_LENGTH_BYTES) + message)

    def receive(self) -> bytearray:
        return self._read(int.from_bytes(self._read(_LENGTH_BYTES)))

    def _read(self, size_bytes: int) -> bytearray:
        rest = memoryview(data := bytearray(size_bytes))
        while rest:
            if not (count := self._file.readinto(rest)):
                raise EOFError
            rest = rest[count:]
        return data
