"""mrjob jobs over the click log, whose lines are `time, user, URL`."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class Clicks(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--operation", choices=["group", "join", "distinct", "sort", "count"])

    def steps(self):
        name = self.options.operation
        found = {part: getattr(self, f"{name}_{part}", None) for part in ("mapper", "combiner")}
        return [MRStep(**found, reducer=getattr(self, f"{name}_reducer"))]

    def group_mapper(self, _, line):
        time, _, url = line.split("\t")
        yield url, int(time)

    def group_reducer(self, url, times):
        yield url, list(times)

    def join_mapper(self, _, line):
        """Join the clicks of even seconds with those of odd ones."""
        time, user, url = line.split("\t")
        yield url, (int(time) % 2, user)

    def join_reducer(self, url, clicks):
        sides = [], []
        for side, user in clicks:
            sides[side].append(user)
        for pair in zip(*sides, strict=False):
            yield url, pair

    def distinct_mapper(self, _, line):
        yield line.rpartition("\t")[2], None

    def distinct_reducer(self, url, _):
        yield url, None

    def sort_mapper(self, _, line):
        time, user, url = line.split("\t")
        yield (user, int(time)), url

    def sort_reducer(self, key, urls):
        for url in urls:
            yield key, url

    def count_mapper(self, _, line):
        yield line[:7], 1

    def count_combiner(self, key, counts):
        yield key, sum(counts)

    count_reducer = count_combiner


if __name__ == "__main__":
    Clicks.run()
