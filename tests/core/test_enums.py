"""Enums that cannot be imported reach another process with every member intact."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum, EnumType, Flag, IntFlag, StrEnum

from programs import run_code

import fastshuffle as fs


def local_enums():
    class Aliased(Enum):
        RED = 1
        CRIMSON = 1
        BLUE = 2

    class Access(Flag):
        NONE = 0
        READ = 1
        WRITE = 2
        BOTH = 3

    class Mode(IntFlag):
        BOTH = 3
        READ = 1
        WRITE = 2

    @dataclass(frozen=True)
    class Body:
        mass: int
        radius: int

    @dataclass(slots=True, unsafe_hash=True)
    class Size:
        width: int
        height: int

    class Planet(Body, Enum):
        EARTH = 6, 7

    class Labelled(int, Enum):
        def __new__(cls, number, label):
            member = int.__new__(cls, number)
            member._value_, member.label = number * 10, label
            return member

        ONE = 1, "one"

    class Shouting(EnumType):
        def __getitem__(cls, name):
            return super().__getitem__(name.upper())

    class Quiet(Enum, metaclass=Shouting):
        low = 1

    return [
        *[Aliased, Access, Mode, Planet, Labelled, Quiet],
        StrEnum("Word", {"A": "z"}),
        Enum("Marker", {"A": object.__new__(type("Mark", (), {"__repr__": lambda _: "mark"}))}),
        Enum("Day", {"A": (2024, 1, 2)}, type=date),
        Enum("Pair", {"A": (1, 2)}, type=tuple),
        Enum("Items", {"A": [1, 2]}, type=list),
        Enum("Price", {"A": "0.10"}, type=Decimal),
        Enum("Slotted", {"A": (1, 3)}, type=Size),
    ]


ENUMS = local_enums()


def account_of(member):
    kind = type(member)
    shown = kind._member_type_.__repr__(member) if kind._member_type_ is not object else None
    names = {name: each.name for name, each in kind.__members__.items()}
    return repr(member), shown, names, type(kind).__name__, getattr(member, "label", None)


def all_members():
    return [member for kind in ENUMS for member in kind.__members__.values()]


def test_workers_see_the_members_and_give_back_the_callers_own(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("line\n")
    members = [*all_members(), ENUMS[2](7)]

    def mapper(_):
        return [(number, (each, account_of(each))) for number, each in enumerate(members)]

    with fs.mapreduce(
        fs.read(tmp_path), mapper, "last", sort=True, workers=2, split_size=5
    ) as result:
        for member, (_, (back, account)) in zip(members, result, strict=True):
            assert back is member
            assert account == account_of(member)


def test_a_fresh_process_reads_them_and_passes_them_on(tmp_path):
    members = all_members()
    with fs.Writer(tmp_path / "first") as writer:
        writer.extend(enumerate(members))
    code = """
        import sys, fastshuffle as fs
        pairs = list(fs.Reader([sys.argv[1]]))
        with fs.Writer(sys.argv[2]) as writer:
            writer.extend(pairs)
        print([member for _, member in pairs])
    """
    for source, target in ("first", "second"), ("second", "third"):
        assert run_code(code, tmp_path / source, tmp_path / target) == f"{members}\n"
    with fs.Reader([tmp_path / "third"]) as reader:
        assert all(back is member for (_, back), member in zip(reader, members, strict=True))
