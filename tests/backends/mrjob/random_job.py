"""A job made up from --seed: its steps, protocols, keys and values."""

import random
import zlib
from collections import OrderedDict
from functools import partial
from itertools import islice

from mrjob import protocol
from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep

KEYS = [None, True, 1, 1.0, -0.0, 0, float("nan"), 2**70, "", "a\tb", "é\n", "\ud800", (1, "x"), []]
VALUES = [*KEYS, {"a": [1.5, None]}, {1: 2}, OrderedDict(b=1), -(2**63), 1e22, '"\\', [[1], [2, 3]]]


class Subclassed(protocol.StandardJSONProtocol):
    def write(self, key, value):
        return super().write(key, value).replace(b", ", b",")


def digest(*things):
    return zlib.crc32(ascii(things).encode())


class RandomJob(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--seed", type=int)

    def choose(self, what, options):
        return random.Random(f"{self.options.seed} {what}").choice(options)

    def internal_protocol(self):
        json = protocol.StandardJSONProtocol
        return self.choose("internal", [json, json, json, Subclassed, protocol.TextProtocol])()

    def output_protocol(self):
        if isinstance(self.internal_protocol(), protocol.TextProtocol):
            return protocol.TextProtocol()
        json = protocol.StandardJSONProtocol
        return self.choose("output", [json, protocol.PickleProtocol])()

    def sort_values(self):
        return self.choose("sort", [True, False])

    def steps(self):
        self.textual = isinstance(self.internal_protocol(), protocol.TextProtocol)
        self.seen = getattr(self, "seen", 0)
        steps = []
        for number in range(self.choose("steps", [1, 2, 3])):
            kinds = self.choose(f"kinds {number}", ["mr", "mr", "mcr", "r", "m", "mc", "cr"])
            methods = {}
            for kind in "mapper", "combiner", "reducer":
                if kind[0] in kinds:
                    methods[kind] = self.scatter if kind == "mapper" else self.gather
                    for end in self.choose(f"{kind} {number}", [[], ["init", "final"], ["final"]]):
                        methods[f"{kind}_{end}"] = partial(self.account, end)
            steps.append(MRStep(**methods))
        return steps

    def record(self, key, value):
        if not self.textual:
            return key, value
        return str(key).encode(errors="replace").decode(), None if value is None else ascii(value)

    def scatter(self, key, value):
        self.seen += 1
        self.increment_counter("seen", "by, mappers")
        number = digest(key, value)
        for turn in range(number % 3):
            new_key = KEYS[number % len(KEYS)] if number % 5 == turn else f"k{number % 300}"
            yield self.record(new_key, VALUES[(number >> 8) % len(VALUES)] if turn else number)

    def gather(self, key, values):
        self.seen += 1
        self.increment_counter("seen", 2, 2)
        taken = list(islice(values, [0, 2, None, None][digest(key) % 4]))
        return [self.record(key, digest(taken)), self.record(key, taken[:2])] if taken else None

    def account(self, end):
        task = [jobconf_from_env(f"mapreduce.{n}") for n in ("task.partition", "map.input.start")]
        yield self.record(end, [self.seen, *task])


if __name__ == "__main__":
    RandomJob.run()
