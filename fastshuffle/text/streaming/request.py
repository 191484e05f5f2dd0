"""Turns the options and properties of a streaming job into a job that can run."""

import re
import time
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from fastshuffle import hadoop_names
from fastshuffle._core.runs import MAX_PARTITIONS
from fastshuffle._core.streaming import Aggregate
from fastshuffle.config import Config, checked_count, configure, parse_size
from fastshuffle.errors import ConfigError
from fastshuffle.shuffle.budget import worker_count
from fastshuffle.shuffle.workspace import NativeCombiner
from fastshuffle.text.streaming.job import MapOnlyJob, ShuffledJob, Stage, StreamJob
from fastshuffle.text.streaming.keys import Cut, Route, Span, parse_spans
from fastshuffle.text.streaming.output import StreamOutput
from fastshuffle.text.streaming.process import Command
from fastshuffle.text.streaming.properties import Properties, environment_of
from fastshuffle.text.streaming.shipping import Cargo, shipped
from fastshuffle.text.streaming.splits import Splitting, StreamInput

_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gz",
    "BZip2Codec": "bz2",
    "ZStandardCodec": "zst",
}
_INPUT_FORMATS = "TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat"
_LEAST_SPLIT_BYTES = 1 << 20  # A small file has one map, as under Hadoop's local runner.
_VARIABLE_LENGTH = 30_000  # A program cannot start with a variable of over 128 KiB.
_JAVA_CLASS = r"(org|com|net|edu|io)(\.[a-z]\w*)+\.[A-Z][\w$]*"


class Request(NamedTuple):
    job: StreamJob
    input: StreamInput
    config: Config
    ignored: list[str]  # Properties that concern only Hadoop.


def prepare(options: Namespace, properties: Properties, settings: Mapping[str, Any]) -> Request:
    """`options` are named as on Hadoop's command line. `settings` are ours, and win."""
    config = _config(properties, settings)
    if not options.scheduler:  # Commands may be slow on a small input, so ask for every core.
        config = replace(config, workers=worker_count(config))
    reducers = properties.count(".job.reduces", 1) * (options.reducer != "NONE")
    checked_count("the number of reducers", reducers, 0, MAX_PARTITIONS)
    _known_class("-outputformat", options.outputformat, "TextOutputFormat")
    for name in "map.input", "map.output", "reduce.input", "reduce.output":
        properties.choice(f"stream.{name}", "text")
    if properties.text("textinputformat.record.delimiter"):
        raise ConfigError("textinputformat.record.delimiter is not supported: records are lines")
    format = _known_class("-inputformat", options.inputformat, *_INPUT_FORMATS)
    input_cut = None
    if format == "KeyValueTextInputFormat":
        separator = properties.separator(".input.keyvaluelinerecordreader.key.value.separator")
        input_cut = Cut(separator[:1])
    cargo = _cargo(options, properties)
    source = StreamInput(options.input, _splitting(format, properties, config))
    properties.values |= {
        "mapreduce.job.maps": str(source.count),
        "mapreduce.job.reduces": str(reducers),
        "mapreduce.input.fileinputformat.inputdir": ",".join(options.input)[:_VARIABLE_LENGTH],
        "mapreduce.output.fileoutputformat.outputdir": options.output,
    }

    mapper = _mapper(options, properties, format, input_cut)
    aggregates = (options.reducer or "").lower() == "aggregate"
    aggregates |= (options.reducer or "").endswith(".aggregate.ValueAggregatorReducer")
    route = _route(options, properties, not mapper.command and not input_cut, aggregates)
    # Hadoop's own combiner takes the place of any other under `aggregate`.
    combiner = _stage("combiner", None if aggregates else options.combiner, options, properties)
    reducer = _stage("reducer", None if aggregates else options.reducer, options, properties)
    common: dict[str, Any] = {
        "input_cut": input_cut,
        "mapper": mapper,
        "output_separator": properties.separator(".output.textoutputformat.separator", True),
        "cargo": cargo,
        "job_id": f"{time.time_ns() // 1_000_000}_0001",
    }
    compression = _compression(properties)
    ignored = properties.ignored()
    common["output"] = StreamOutput(
        options.output, compression, config.overwrite, options.lazyOutput, reducers or source.count
    )
    if not reducers:
        return Request(MapOnlyJob(partitions=1, **common), source, config, ignored)
    job = ShuffledJob(
        partitions=reducers,
        suffixed=aggregates,
        combiner=NativeCombiner(Aggregate) if aggregates else None,
        route=route,
        combining=combiner if combiner.command else None,
        reducer=reducer,
        **common,
    )
    return Request(job, source, config, ignored)


def split_command(text: str) -> tuple[str, ...]:
    """Split as Hadoop does: at spaces, with quotes that group and end a word, and no escapes."""
    found = re.finditer(r""""([^"]*)"?|'([^']*)'?|([^ "']+)""", text)
    return tuple(match[match.lastindex or 0] for match in found)


def _config(properties: Properties, settings: Mapping[str, Any]) -> Config:
    names = [name for name in properties.values if name in hadoop_names.PROPERTIES]
    tuning = {name: properties.text(name) for name in names if ".split." not in name}
    for name, value in tuning.items():
        if value.strip().endswith("SnappyCodec"):  # Which codec a spill has changes no result.
            tuning[name] = "lz4"
    return configure(None, {**hadoop_names.translate(tuning), **settings})


def _known_class(option: str, given: str | None, default: str, *others: str) -> str:
    """Return the short name of one of Hadoop's own classes."""
    package, _, name = (given or default).strip().rpartition(".")
    if name not in (default, *others) or (package and not package.startswith("org.apache.hadoop.")):
        known = ", ".join((default, *others))
        raise ConfigError(
            f"{option} {given} is not supported: Java is not run, and we have {known}"
        )
    return name


def _splitting(format: str, properties: Properties, config: Config) -> Splitting:
    properties.text(".input.fileinputformat.input.dir.recursive")  # Folders always are.
    floor = 1 if properties.text(".job.maps") else _LEAST_SPLIT_BYTES
    least = properties.count(".input.fileinputformat.split.minsize", floor)
    block = properties.text("dfs.blocksize", properties.text("fs.local.block.size", "32m"))
    most = parse_size("the block size", block)
    if config.split_size:
        least = most = int(config.split_size)
    lines = None
    if format == "NLineInputFormat":
        lines = properties.count(".input.lineinputformat.linespermap", 1, least=1)
    return Splitting(properties.count(".job.maps", 2), least, most, lines)


def _cargo(options: Namespace, properties: Properties) -> Cargo:
    files = [*options.files, properties.text(".job.cache.files")]
    archives = [*options.archives, properties.text(".job.cache.archives")]
    return Cargo(
        [
            file
            for lists, is_archive in ((files, False), (archives, True))
            for entry in filter(None, ",".join(lists).split(","))
            for file in shipped(entry, is_archive)
        ]
    )


def _stage(role: str, text: str | None, options: Namespace, properties: Properties) -> Stage:
    side = "map" if role == "mapper" else "reduce"
    command = Command(
        role,
        text or "",
        split_command(text or ""),
        timeout_seconds=properties.count(".task.timeout", 600_000) / 1000,
        checks_status=properties.flag("stream.non.zero.exit.is.failure", True),
        retried=bool(
            properties.text(".reduce.maxattempts" if role == "reducer" else ".map.maxattempts")
        ),
        reporter_prefix=properties.text("stream.stderr.reporter.prefix", "reporter:").encode(),
    )
    if text is not None and not command.words:
        raise ConfigError(f"-{role} is empty")
    if is_class := re.fullmatch(_JAVA_CLASS, command.text):
        _known_class(f"-{role}", text, "IdentityMapper" if side == "map" else "IdentityReducer")
    task = "reduce" if role == "reducer" else "map"
    child = properties.text(f".{task}.env", properties.text("mapred.child.env"))
    assignments = [*filter(None, child.split(",")), *options.cmdenv]
    if malformed := [each for each in assignments if each.find("=") < 1]:
        raise ConfigError(f"a variable for the commands is NAME=VALUE, got {malformed[0]!r}")
    return Stage(
        None if text is None or is_class else command,
        properties.separator(f"stream.{side}.input.field.separator", True),
        Cut(
            properties.separator(f"stream.{side}.output.field.separator"),
            properties.count(f"stream.num.{side}.output.key.fields", 1, least=1),
        ),
        environment_of(properties.values) | dict(each.split("=", 1) for each in assignments),
    )


def _mapper(
    options: Namespace, properties: Properties, format: str, input_cut: Cut | None
) -> Stage:
    stage = _stage("mapper", options.mapper, options, properties)
    ignores_key = properties.flag("stream.map.input.ignoreKey", format == "TextInputFormat")
    if not stage.command:  # The input's pairs are printed in a way that cuts back into them.
        cut = input_cut or Cut()
        return replace(stage, input_separator=cut.separator, cut=cut)
    return replace(stage, input_separator=None) if ignores_key else stage


def _route(options: Namespace, properties: Properties, offsets: bool, aggregates: bool) -> Route:
    """With `offsets`, the keys are those of TextInputFormat, which Hadoop holds as numbers."""

    def spans(name: str) -> tuple[Span, ...]:
        return parse_spans(f"mapreduce{name}", properties.text(name))

    route = Route(
        hash="long" if offsets else "text",
        comparator=(Span(numeric=True),) if offsets else (),
        separator=properties.separator(".map.output.key.field.separator"),
        aggregates=aggregates,
    )
    given = properties.text("mapred.partitioner.class")
    names = "HashPartitioner", "KeyFieldBasedPartitioner"
    if _known_class("-partitioner", options.partitioner or given, *names) == names[1]:
        partitioner = spans(".partition.keypartitioner.options")
        if properties.text("num.key.fields.for.partition"):
            count = properties.count("num.key.fields.for.partition", 0)
            partitioner = (Span(end_field=min(count, 1 << 30)),) if count else ()
        route = route._replace(hash="fields", partitioner=partitioner)
    if given := properties.text(name := ".job.output.key.comparator.class"):
        _known_class(f"mapreduce{name}", given, "KeyFieldBasedComparator")
        route = route._replace(comparator=spans(".partition.keycomparator.options"))
    return route


def _compression(properties: Properties) -> str | None:
    name = ".output.fileoutputformat.compress"
    codec = properties.text(f"{name}.codec")
    if not properties.flag(name, False):
        return None
    return _CODECS[_known_class(f"mapreduce{name}.codec", codec, *_CODECS)]
