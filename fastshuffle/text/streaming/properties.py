"""A job's Hadoop properties: their old names, and what becomes of those that nothing reads."""

import os
import re
from collections.abc import Iterable, Mapping

from fastshuffle.errors import ConfigError

# A name that starts with a dot stands after "mapreduce".
_OLD_NAMES = {
    ".job.maps": "mapred.map.tasks",
    ".job.reduces": "mapred.reduce.tasks",
    ".job.name": "mapred.job.name",
    ".job.id": "mapred.job.id",
    ".job.cache.files": "mapred.cache.files",
    ".job.cache.archives": "mapred.cache.archives",
    ".job.output.key.comparator.class": "mapred.output.key.comparator.class",
    ".task.id": "mapred.tip.id",
    ".task.attempt.id": "mapred.task.id",
    ".task.partition": "mapred.task.partition",
    ".task.ismap": "mapred.task.is.map",
    ".task.timeout": "mapred.task.timeout",
    ".map.input.file": "map.input.file",
    ".map.input.start": "map.input.start",
    ".map.input.length": "map.input.length",
    ".map.env": "mapred.map.child.env",
    ".reduce.env": "mapred.reduce.child.env",
    ".map.maxattempts": "mapred.map.max.attempts",
    ".reduce.maxattempts": "mapred.reduce.max.attempts",
    ".map.output.key.field.separator": "map.output.key.field.separator",
    ".partition.keypartitioner.options": "mapred.text.key.partitioner.options",
    ".partition.keycomparator.options": "mapred.text.key.comparator.options",
    ".input.fileinputformat.inputdir": "mapred.input.dir",
    ".input.fileinputformat.split.minsize": "mapred.min.split.size",
    ".input.fileinputformat.split.maxsize": "mapred.max.split.size",
    ".input.lineinputformat.linespermap": "mapred.line.input.format.linespermap",
    ".input.keyvaluelinerecordreader.key.value.separator": "key.value.separator.in.input.line",
    ".output.fileoutputformat.outputdir": "mapred.output.dir",
    ".output.fileoutputformat.compress": "mapred.output.compress",
    ".output.fileoutputformat.compress.codec": "mapred.output.compression.codec",
    ".output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "dfs.blocksize": "dfs.block.size",
}
_OLD = {re.sub(r"^\.", "mapreduce.", new): old for new, old in _OLD_NAMES.items()}
_NEW = {old: new for new, old in _OLD.items()}

_HADOOPS_OWN = r"(mapred|mapreduce|stream|yarn|hadoop|dfs|fs|io|ipc|tez)\."
_CHANGE_THE_RESULT = (
    r"mapred(uce)?\.(?!.*(committer|collector|shuffle)).*(class|groupfn)$",
    r"mapred(uce)?\..*(fieldsel|totalorder|linerecordreader|skip\.max)",
    r"mapred\.(output\.(key|value)|mapoutput)\.",
    r"stream\.(io\.identifier|recordreader\.|.*streamprocessor|.*class$|addenvironment)",
    r"(aggregate\.max\.num\.unique\.values|(map|reduce)\.output\.key\.value\.fields\.spec)$",
)


def environment_of(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that show properties to a command, under new and old names."""
    return {
        re.sub("[^A-Za-z0-9]", "_", each): value
        for name, value in properties.items()
        for each in (name, _OLD.get(name, name))
    }


def read_xml(path: str) -> list[tuple[str, str]]:
    """Return the properties in a -conf file."""
    from xml.etree import ElementTree

    try:
        found = ElementTree.parse(path).iter("property")
    except (OSError, ElementTree.ParseError) as error:
        raise ConfigError(f"cannot read the properties in {path}: {error}") from None
    return [(each.findtext("name", "").strip(), each.findtext("value", "")) for each in found]


class Properties:
    """Later values win. The getters take new names, without a leading "mapreduce"."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self.values: dict[str, str] = {}
        self._unread: dict[str, str] = {}  # Each with the name that it was given by.
        for given, value in pairs:
            name = _NEW.get(given, given)
            self.values[name], self._unread[name] = value, given

    def text(self, name: str, default: str = "") -> str:
        name = _in_full(name)
        self._unread.pop(name, None)
        return self.values.get(name, default)

    def separator(self, name: str, may_be_empty: bool = False) -> bytes:
        value = self.text(name, "\t")
        if (not value and not may_be_empty) or "\n" in value or "\r" in value:
            raise ConfigError(f"{_in_full(name)} cannot be empty or hold a line break")
        return os.fsencode(value)

    def count(self, name: str, default: int, least: int = 0) -> int:
        value = self.text(name, str(default)).strip()
        if not re.fullmatch(r"\+?\d{1,18}", value) or int(value) < least:
            raise ConfigError(
                f"{_in_full(name)} must be a whole number, at least {least}, got {value!r}"
            )
        return int(value)

    def choice(self, name: str, default: str, *others: str) -> str:
        value = self.text(name, default).strip()
        if value.lower() not in (default, *others):
            raise ConfigError(
                f"{_in_full(name)}={value} is not supported: it may be "
                + " or ".join(map(repr, (default, *others)))
            )
        return value.lower()

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, str(default).lower(), str(not default).lower()) == "true"

    def ignored(self) -> list[str]:
        """Name Hadoop's properties that nothing has read. Refuse those that should have effect."""
        for name, given in self._unread.items():
            if any(re.match(pattern, name) for pattern in _CHANGE_THE_RESULT):
                raise ConfigError(f"{given} would change the result, and is not supported")
        self.text(".job.name")
        return [given for name, given in self._unread.items() if re.match(_HADOOPS_OWN, name)]


def _in_full(name: str) -> str:
    return f"mapreduce{name}" if name.startswith(".") else name
