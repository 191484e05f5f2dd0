"""Programs over the click log, for an engine alone or with its backend installed.

After the paths come the program's name, then `ours` or `own`.
"""

from bench.contenders.sessions import reducer


def by_url(line):
    time, user, url = line.split("\t")
    return url, (user, int(time))


def by_last_digit(line):
    """Ten keys."""
    time, user, _ = line.split("\t")
    return user[-1], (user, int(time))


def summary(group):
    for key, text in reducer(*group):
        return f"{key}\t{text}"


def write_part(folder, number, lines):
    with open(f"{folder}/part-{number:05}", "w") as file:
        file.writelines(line + "\n" for line in lines)
    return []
