"""For each URL: its hits, its distinct users and the time from its first hit to its last."""


def mapper(line):
    time, user, url = line.split("\t")
    yield url, (user, int(time))


def reducer(url, hits):
    users, times = zip(*hits)  # noqa: B905 (a keyword slows every call)
    yield url, f"{len(times)} {len(set(users))} {max(times) - min(times)}"
