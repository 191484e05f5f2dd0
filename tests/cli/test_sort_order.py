"""The sort command gives the bytes that GNU sort gives in the C locale."""

import os
import random
import shutil
import subprocess

import pytest

from fastshuffle.cli.sort import main

WORDS = [
    *b"a A b B ab aB abc z Z _ [ ` { 0 00 -0 1 01 1.0 1.50 1.5 .5 -.5 0. - . -. +1 -1 -01".split(),
    *b"9 10 -9 -10 99.99 1e3 1E-3 -1e3 0x10 0x.8p1 1e5000 -1e5000 1e-4940 inf -Infinity".split(),
    *b"1K 1k 2000K 1M 1m -1K -1M -2000K 0K 0.0M 1.K .1G 1T 1P 1E 1e 1Z 1Y 1KB 1,000".split(),
    *b"1234567890123456 12345678901234567 123456789012345678.000000000000000001".split(),
    *(
        b"",
        b" ",
        b"\t",
        b"\r",
        b"\v1",
        b"\x00",
        b"\x01",
        b"\t\x0b",
        b"\xff",
        b"\xfe\xff",
        b"\xc3\xa9",
    ),
    *(b"9" * 111, b"1" + b"0" * 111, b"1" + b"0" * 112, b"-" + b"9" * 112, b"-1" + b"0" * 300),
]
GAPS = [b" ", b" ", b"  ", b"\t", b" \t", b",", b",", b",,", b":", b""]
SPILLING = ["--set=sort_buffer=4096", "--set=split_size=700"]


@pytest.fixture(scope="module")
def gnu(require):
    program = shutil.which("gsort") or shutil.which("sort")
    version = program and subprocess.run([program, "--version"], capture_output=True).stdout
    require(version and b"GNU" in version, "GNU sort")
    environment = {**os.environ, "LC_ALL": "C"}
    return lambda *words: subprocess.run([program, *words], capture_output=True, env=environment)


def random_text(rng, count, terminator):
    words = rng.sample(WORDS, rng.choice([3, 12, len(WORDS)]))
    words += [b"%.*f" % (rng.randrange(4), rng.uniform(-50, 50)) for _ in range(len(words) // 3)]
    gaps = GAPS + [b"\n"] * (terminator != b"\n")

    def line():
        fields = (rng.choice(gaps) + rng.choice(words) for _ in range(rng.randrange(4)))
        return (rng.choice(words) + b"".join(fields)).replace(terminator, b"")

    return terminator.join(line() for _ in range(count)) + terminator * rng.randrange(2)


def random_letters(rng):
    letters = "".join(letter for letter in "bfr" if rng.random() < 0.3)
    return letters + rng.choice(["", "", "n", "g", "h"])


def random_flags(rng):
    flags = [f"-{letter}" for letter in "suz" if rng.random() < 0.25]
    if rng.random() < 0.6 and (letters := random_letters(rng)):
        flags.append(f"-{letters}")
    if rng.random() < 0.5:
        flags += ["-t", rng.choice([",", " ", "\t", ":", "1", "\\0"])]
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        start = f"{rng.randint(1, 3)}{rng.choice(['', '', '.1', '.2', '.5'])}"
        end = f",{rng.randint(1, 4)}{rng.choice(['', '', '.0', '.1', '.3'])}{rng.choice(['', 'b'])}"
        letters = random_letters(rng) * rng.randrange(2)
        flags += ["-k", start + letters + end * (rng.random() < 0.75)]
    return flags


def random_case(seed, folder, most_files=3):
    rng = random.Random(seed)
    flags = random_flags(rng)
    paths = [folder / f"{99 - n}.txt" for n in range(rng.randint(1, most_files))]
    for path in paths:
        count = rng.choice([0, 1, 30, 400])
        path.write_bytes(random_text(rng, count, b"\0" if "-z" in flags else b"\n"))
    return flags, [str(path) for path in paths]


@pytest.fixture
def ours(tmp_path, scratch):
    def run(*words):
        assert main([*words, "-T", str(scratch), "-o", str(tmp_path / "out")]) == 0
        return (tmp_path / "out").read_bytes()

    return run


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 1500), marks=pytest.mark.long)]
)
def test_random_flags_in_memory_and_spilled(gnu, ours, tmp_path, seeds):
    for seed in seeds:
        flags, paths = random_case(seed, tmp_path)
        expected = gnu(*flags, *paths).stdout
        assert ours(*flags, *paths) == expected, (seed, flags)
        assert ours(*flags, *paths, *SPILLING, f"--parallel={seed % 3 + 1}") == expected, (
            seed,
            flags,
        )


def test_merge(gnu, ours, tmp_path):
    for seed in range(40):
        flags, paths = random_case(seed, tmp_path, most_files=5)
        for path in paths:
            gnu(*(flag for flag in flags if flag != "-u"), path, "-o", path)
        expected = gnu("-m", *flags, *paths).stdout
        assert ours("-m", *flags, *paths) == expected, (seed, flags)
        assert ours("-m", *flags, *paths, "--set=merge_factor=2") == expected, (seed, flags)


def test_merge_of_unsorted_files_loses_no_line(gnu, ours, tmp_path):
    for seed in range(40):
        flags, paths = random_case(seed, tmp_path, most_files=5)
        flags = [flag for flag in flags if flag != "-u"]
        end = b"\0" if "-z" in flags else b"\n"
        merged = ours("-m", *flags, *paths, f"--set=merge_factor={2 + seed % 4}")
        assert sorted(merged.split(end)) == sorted(gnu(*flags, *paths).stdout.split(end)), seed


def test_check(gnu, tmp_path, capfdbinary):
    for seed in range(60):
        flags, (path,) = random_case(seed, tmp_path, most_files=1)
        if seed % 3:
            gnu(*(flag for flag in flags if flag != "-u" or seed % 2), path, "-o", path)
        expected = gnu("-c", *flags, path)
        assert main(["-c", *flags, path]) == expected.returncode, (seed, flags)
        message = capfdbinary.readouterr().err
        assert message.partition(b": ")[2] == expected.stderr.partition(b": ")[2]


@pytest.mark.parametrize("flags", ["", "-r", "-u", "-k2n", "-sk2,2n", "-uk2,2", "-urk2,2"])
@pytest.mark.parametrize("memory", ["3M", "64M"])
def test_many_reducers(gnu, ours, tmp_path, flags, memory):
    rng = random.Random(1)
    lines = [b"%x %d" % (rng.getrandbits(96), rng.randrange(2000) - 99) for _ in range(40_000)]
    lines += [b"8" * 30 + b" 7"] * 30_000 + [b"8" * 700_000, b"8" * 600 + b"a 7", b""]
    rng.shuffle(lines)
    (path := tmp_path / "in").write_bytes(b"\n".join(lines))
    words = [*flags.split(), str(path)]
    assert ours(*words, "-S", memory, "--parallel=3") == gnu(*words).stdout


def test_what_is_not_a_number_comes_before_nan(ours, tmp_path):
    (path := tmp_path / "in").write_bytes(b"1\n-inf\nnan\nx\n")
    assert ours("-g", str(path)) == b"x\nnan\n-inf\n1\n"
