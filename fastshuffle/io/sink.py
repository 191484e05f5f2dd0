"""`output=`: parts are written to a staging folder and published whole or not at all."""

import os
from copy import copy
from importlib import import_module
from itertools import islice
from typing import Any

from fastshuffle.errors import ConfigError, OutputError, OutputExistsError
from fastshuffle.io.assembly import append_all
from fastshuffle.io.formats import DELIMITERS, kind_of, parquet_codec
from fastshuffle.io.parts import Part, PartWriter, Stretch, TextWriter, append, writing
from fastshuffle.io.paths import absolute, is_url, open_file, remove_file
from fastshuffle.io.source import Files, read
from fastshuffle.io.staging import LocalStaging, RemoteStaging

__all__ = ["Output", "Part", "PartWriter"]


class Output:
    """Made in the driver. Workers call `open_part`; the driver then commits or aborts."""

    def __init__(
        self, target: Any, output_format: str | None = None, overwrite: bool = False
    ) -> None:
        name = os.fsdecode(target)
        if not name:
            raise OutputError("the output path is empty")
        self.is_folder = name.endswith("/")
        self.target = absolute(name)
        self._overwrite = overwrite
        self._has_header = True
        self._joins_in_place = True
        try:
            self._kind = kind_of(self.target, output_format)
        except ConfigError as error:
            raise OutputError(f"output_format: {error}") from None
        self.format = self._kind.format
        if self.format == "parquet":
            from importlib.util import find_spec

            parquet_codec(self._kind)
            if find_spec("pyarrow") is None:
                self.load_library()  # It says what to install.
        with writing(self.target):
            self._staging = (RemoteStaging if is_url(self.target) else LocalStaging)(self.target)
            self._check_target()
        self.staging: str = self._staging.path

    @property
    def is_stream(self) -> bool:
        return self._staging.is_stream

    @property
    def compression(self) -> str | None:
        return self._kind.compression

    def load_library(self) -> None:
        """Import what committing will need. Arrow takes long enough to be worth an idle moment."""
        if self.format == "parquet":
            import_module("fastshuffle.io.parquet_parts")

    def part_path(self, number: int, attempt: str) -> str:
        """Name a new file in the staging folder."""
        with writing(self.target):
            self._staging.create()
        return f"{self.staging}/{number}-{str(attempt).replace('/', '_')}-{os.urandom(4).hex()}"

    def open_part(self, number: int, attempt: str) -> PartWriter:
        path = self.part_path(number, attempt)
        with writing(self.target):
            if self.format == "parquet":
                from fastshuffle.io.parquet_parts import ParquetWriter

                return ParquetWriter(number, path, self._kind, self.target)
            return TextWriter(number, path, self._kind, self.target)

    def commit(self, parts: list[Part], part_count: int) -> None:
        """Publish exactly `parts`. Nothing stays staged, whether or not this succeeds."""
        try:
            with writing(self.target):
                parts = sorted(parts, key=lambda part: part.number)
                self._check_parts(parts, part_count)
                if self.is_folder:
                    files = self._folder_files(parts, max(part_count, 1))
                    self._check_target()
                    self._staging.publish_folder(files)
                else:
                    path = self._single_file(parts)
                    self._check_target()
                    self._staging.publish_file(path)
        finally:
            self.abort()

    def commit_repeatably(self, parts: list[Part], part_count: int) -> None:
        """Commit links to `parts`, so that another process can do it again if this one dies.

        The parts stay staged until `abort`. A store has no links, so there this is `commit`.
        """
        if not isinstance(self._staging, LocalStaging) or self.is_stream:
            self.commit(parts, part_count)
            return
        inner = copy(self)
        inner._staging = self._staging.nested()
        inner.staging, inner._joins_in_place = inner._staging.path, False
        with writing(self.target):
            # Past this mark, what is at the target may be an earlier try's.
            if os.path.exists(mark := f"{self.staging}/target-checked"):
                inner._overwrite = True
            else:
                self._check_target()
                self._staging.create()
                open_file(mark, "wb").close()
            inner._staging.create()
            links = [part._replace(path=_linked(part.path, inner.staging)) for part in parts]
        inner.commit(links, part_count)
        self._has_header = inner._has_header

    @property
    def grows_in_place(self) -> bool:
        """Whether `joined` costs only a copy of the later parts."""
        return not (self.is_folder or self.format == "parquet" or is_url(self.staging))

    def joined(self, parts: list[Part]) -> Part:
        """Turn consecutive parts into one, ahead of the commit."""
        with writing(self.target):
            self._check_parts(parts, parts[-1].number + 1)
            path = self._single_file(parts)
            first = next((part for part in parts if part.columns), parts[0])
            return first._replace(path=path, size_bytes=self._staging.size_of(path))

    def abort(self) -> None:
        self._staging.remove()

    def read(self) -> Files:
        """Read the committed output back."""
        if self._staging.is_stream:
            raise OutputError(f"{self.target} is not a regular file and cannot be read back")
        format = ".".join(filter(None, self._kind))
        return read(
            self.target,
            format,
            errors="surrogateescape",
            header=self._has_header,
            delimiter=DELIMITERS.get(self.format),
        )

    def _check_target(self) -> None:
        if self._staging.is_stream and self.is_folder:
            raise OutputError(f"{self.target} is not a folder")
        if not self._staging.target_exists():
            return
        if not self._overwrite:
            raise OutputExistsError(f"{self.target} exists: set overwrite=True to replace it")
        if self._staging.target_is_folder() != self.is_folder:
            advice = "a file: drop the final /" if self.is_folder else "a folder: add a final /"
            raise OutputError(f"{self.target} is {advice} to replace it")
        self._staging.check_replaceable()

    def _check_parts(self, parts: list[Part], part_count: int) -> None:
        numbers = [part.number for part in parts]
        if len(set(numbers)) < len(numbers) or not all(0 <= n < part_count for n in numbers):
            raise OutputError(f"expected at most one of each of {part_count} parts, got {numbers}")
        for part in parts:
            if self._staging.size_of(part.path) != part.size_bytes:
                raise OutputError(f"part {part.number} of {self.target} changed while staged")
        if self.format in DELIMITERS:
            shapes = [part.columns for part in parts if part.columns]
            self._has_header = not shapes or isinstance(shapes[0], tuple)
            for shape in shapes:
                if _unordered(shape) != _unordered(shapes[0]):
                    raise OutputError(
                        f"cannot write {self.target} as CSV: some rows have {_describe(shapes[0])} "
                        f"and others {_describe(shape)}. The jsonl format can hold both"
                    )

    def _folder_files(self, parts: list[Part], part_count: int) -> dict[str, str]:
        given = {part.number: part for part in parts}
        parts = [given.get(n) or self.open_part(n, "empty").close() for n in range(part_count)]
        suffix = self._kind.suffix
        if self.format == "parquet":
            suffix, parts = ".parquet", self._with_one_schema(parts)
        digits = max(5, len(str(part_count - 1)))  # Names must sort as the numbers do.
        files = {f"part-{part.number:0{digits}}{suffix}": part.path for part in parts}
        files["_SUCCESS"] = f"{self.staging}/_SUCCESS"
        open_file(files["_SUCCESS"], "wb").close()
        return files

    def _with_one_schema(self, parts: list[Part]) -> list[Part]:
        from fastshuffle.io.parquet_parts import common_schema, rewrite

        schema = common_schema(parts)
        return [
            part
            if schema is None or part.columns == schema
            else rewrite(part, schema, self.open_part(part.number, "cast"))
            for part in parts
        ]

    def _single_file(self, parts: list[Part]) -> str:
        if len(parts) < 2:
            return (parts[0] if parts else self.open_part(0, "empty").close()).path
        if self.format == "parquet":
            from fastshuffle.io.parquet_joining import joined_stretches

            stretches = joined_stretches(self._with_one_schema(parts), self.part_path(0, "footer"))
        else:
            stretches = self._with_one_header(parts)
        if self._joins_in_place and not is_url(self.staging):  # The first part stays where it is.
            for stretch in stretches:
                if os.path.getsize(stretch.path) > stretch.end:
                    os.truncate(stretch.path, stretch.end)
            append_all(stretches[0].path, [stretch[:2] for stretch in stretches[1:]])
            return stretches[0].path
        with open_file(path := f"{self.staging}/joined", "wb") as sink:
            for stretch in stretches:
                append(sink, *stretch)
                remove_file(stretch.path)
        return path

    def _with_one_header(self, parts: list[Part]) -> list[Stretch]:
        names = next((part.columns for part in parts if part.header_bytes), None)
        stretches = []
        header_written = False
        for part in parts:
            if names and part.header_bytes and part.columns != names:
                part = self._reordered(part, names)
            start = part.header_bytes if header_written else 0
            stretches.append(Stretch(part.path, start, part.size_bytes))
            header_written |= bool(part.header_bytes)
        return stretches

    def _reordered(self, part: Part, names: tuple[str, ...]) -> Part:
        writer = self.open_part(part.number, "reordered")
        assert isinstance(writer, TextWriter)
        format = ".".join(filter(None, self._kind))
        rows = iter(read(part.path, format, errors="surrogateescape"))
        try:
            writer.start_table(dict.fromkeys(names))
            while batch := list(islice(rows, 256)):
                writer.write(batch)
            remove_file(part.path)
            return writer.close()
        except BaseException:
            writer.abort()
            raise


def _linked(path: str, folder: str) -> str:
    link = os.path.join(folder, os.path.basename(path))
    try:
        os.link(path, link)
    except OSError:  # Some shared disks have no links.
        with open_file(link, "wb") as sink:
            append(sink, path)
    return link


def _unordered(columns: tuple[str, ...] | int) -> frozenset[str] | int:
    return columns if isinstance(columns, int) else frozenset(columns)


def _describe(columns: tuple[str, ...] | int) -> str:
    return f"{columns} cells" if isinstance(columns, int) else f"the fields {list(columns)}"
