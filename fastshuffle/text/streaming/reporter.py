"""A command's standard error: `reporter:` lines are for us, and the rest is passed on to ours."""

import os
import re
from collections import Counter
from contextlib import suppress

_TAIL_BYTES = 4096
_TAIL_LINES = 20
_MAX_LINE_BYTES = 1 << 20


class Reporter:
    """A user's counter goes into `counters` as "group,name". Neither part can hold a comma."""

    def __init__(self, prefix: bytes, counters: Counter[str]) -> None:
        self._report = re.compile(b"^" + re.escape(prefix) + rb"(.*)\n", re.MULTILINE)
        self._counters = counters
        self._unended = self._tail = b""
        self._status = ""
        self.ended = False

    def add(self, data: bytes) -> bool:
        """Return whether there was a report in it, which counts as progress."""
        text = self._unended + data
        end = len(text) if len(text) > _MAX_LINE_BYTES else text.rfind(b"\n") + 1
        self._unended = text[end:]
        pieces = self._report.split(text[:end])
        self._pass_on(b"".join(pieces[::2]))
        # A mapper may count every record, so equal reports are read once.
        for report, times in Counter(pieces[1::2]).items():
            if not report.startswith(b"status:"):
                self._count(report, times)
        statuses = (each for each in reversed(pieces[1::2]) if each.startswith(b"status:"))
        if b"status:" in text and (status := next(statuses, None)):
            self._status = status.removeprefix(b"status:").strip().decode(errors="replace")
        return len(pieces) > 1

    def finish(self) -> None:
        if self._unended:
            self.add(b"\n")
        self.ended = True

    def last_words(self) -> list[str]:
        """Return the lines that explain a failure."""
        words = [f"its last status was: {self._status}"] if self._status else []
        if lines := self._tail.decode(errors="replace").splitlines()[-_TAIL_LINES:]:
            words += ["its standard error ended with:", *(f"| {line}" for line in lines)]
        return words

    def _count(self, report: bytes, times: int) -> None:
        if match := re.fullmatch(rb"counter:\s*([^,]*,[^,]*),([-+]?\d{1,19})\s*", report):
            self._counters[match[1].decode(errors="replace")] += int(match[2]) * times
        else:
            self._pass_on(
                b"fastshuffle stream: this is neither counter:GROUP,NAME,NUMBER nor status:TEXT: "
                b"%s\n" % report
            )

    def _pass_on(self, text: bytes) -> None:
        self._tail = (self._tail + text)[-_TAIL_BYTES:]
        with suppress(OSError):
            while text:
                text = text[os.write(2, text) :]
