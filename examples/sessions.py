"""Cut each user's hits, {"user": ..., "ts": seconds}, into sessions, with a secondary sort.

python examples/sessions.py hits.jsonl sessions.jsonl
"""

import sys

import fastshuffle as fs

PAUSE_SECONDS = 30 * 60


def sessions(user, times):
    session = None
    for time in times:  # Oldest first, and never all in memory.
        if session and time - session["end"] > PAUSE_SECONDS:
            yield session
            session = None
        session = session or {"user": user, "start": time, "hits": 0}
        session.update(end=time, hits=session["hits"] + 1)
    yield session


log, output = sys.argv[1:]
fs.mapreduce(
    fs.read(log),
    lambda hit: [(hit["user"], hit["ts"])],
    sessions,
    order=lambda time: time,
    output=output,
)
