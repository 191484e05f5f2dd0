"""Takes over the streaming steps of mrjob's inline and local runners.

Tasks get the input, folder and variables that mrjob would give them, so the parts are the same.
"""

import errno
import os
import shutil
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from tempfile import gettempdir
from typing import Any

from mrjob.sim import SimMRJobRunner
from mrjob.step import StepFailedException

from fastshuffle import Config, LostOutputError, MapOutput, Scratch, ScratchError
from fastshuffle.backends.mrjob.forks import Task, run_forked
from fastshuffle.backends.mrjob.parts import staged_parts
from fastshuffle.backends.mrjob.sorting import BUFFER_BYTES, LineSort, line_bytes
from fastshuffle.backends.mrjob.splits import Split, splits_of
from fastshuffle.backends.mrjob.task import run_task
from fastshuffle.shuffle.scratch import NO_ROOM, sweep

_DEFAULT_TASK_BYTES = 64 << 20
_LEAST_TASK_BYTES = 16 << 20
# With one of these, the local runner's tasks need an interpreter of their own.
_INTERPRETER_OPTIONS = "cmdenv", "py_files", "python_bin", "setup", "task_python_bin"


class Runner(SimMRJobRunner):  # type: ignore[misc]
    """Goes before one of mrjob's two runners among the bases of a class, which sets these."""

    job_class: type
    config: Config
    _stdin: Any
    _parts_folder: str  # Where the running step's parts are staged.

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # mrjob copies its standard input and its output a line at a time.
        if hasattr(self._stdin, "readlines"):
            self._stdin = _chunks(self._stdin)
        self.fs._cat_file = partial(_cat_file, self.fs._cat_file)

    def run(self) -> None:
        with self._explaining_disk_faults():
            super().run()

    def _run_streaming_step(self, step: dict[str, Any], step_num: int) -> None:
        try:
            with self._explaining_disk_faults():
                self._create_dist_cache_dir(step_num)
                self._shuffle(step, step_num)
        except Exception as error:
            self._log_cause_of_error(error)
            with suppress(OSError):
                self._read_counters(step_num)
            if self.alias == "inline" or isinstance(error, StepFailedException):
                raise
            reason = "".join(traceback.format_exception_only(error))
            raise StepFailedException(reason, step_num, self._num_steps()) from error
        finally:
            self._log_counters(step_num)

    @contextmanager
    def _explaining_disk_faults(self) -> Iterator[None]:
        """Tasks use plain files, whose errors name no remedy and often no place."""
        try:
            yield
        except OSError as error:
            if error.errno not in (*NO_ROOM, errno.EIO):
                raise
            folder = self._opts["local_tmp_dir"] or gettempdir()
            place = error.filename or f"a file in {folder}, or an input or output of the job"
            message = f"cannot use {place}: {error.strerror}"
            if error.errno in NO_ROOM:
                message += (
                    ". Free some space, or name other folders with `--local-tmp-dir` and `-o`"
                )
            explained = ScratchError(message)
            explained.__notes__ = [
                note for note in getattr(error, "__notes__", ()) if note.startswith("Step ")
            ]
            raise explained from error

    def _shuffle(self, step: dict[str, Any], step_num: int) -> None:
        slots, task_bytes = self._budget()
        # Beside mrjob's folder and not in it, so that the next job finds what a killed one left.
        beside = os.path.dirname(os.path.abspath(self._get_local_tmp_dir()))
        config = replace(self.config, memory=task_bytes, tmp=self.config.tmp or beside)
        run = partial(run_forked, slots=slots, max_attempts=config.max_attempts)
        with ExitStack() as stack:
            for parent in config.tmp or ():  # type: ignore[union-attr]
                stack.callback(sweep, str(parent))  # The spills of tasks that were killed.
            scratch = stack.enter_context(closing(Scratch.of(config)))
            output = self._output_dir_for_step(step_num)
            self._parts_folder = stack.enter_context(staged_parts(output, scratch))
            sort = LineSort(config, scratch, bool(self._sort_values), self.alias == "inline")
            maps = [
                Task(
                    f"step {step_num + 1}, mapper {number} ({split.file}, from byte {split.start})",
                    partial(self._map, step_num, number, split, sort),
                )
                for number, split in enumerate(self._splits(step_num))
            ]
            if "reducer" in step:
                self._map_and_reduce(step_num, maps, sort, run)
            else:
                run(self._with_parts(step_num, maps))
            self._read_counters(step_num)  # Before the parts appear, since it may fail.

    def _read_counters(self, step_num: int) -> None:
        self._counters[step_num].clear()
        for kind in "mapper", "combiner", "reducer":
            self._parse_task_counters(kind, step_num)

    def _map_and_reduce(
        self, step_num: int, maps: list[Task], sort: LineSort, run: Callable[..., list[Any]]
    ) -> None:
        outputs, losses = run(maps), Counter[int]()
        while True:
            paths = (self._new_input_path("reducer", step_num, number) for number in count())
            least_bytes = line_bytes(outputs) // (2 * self._num_reducers(step_num))
            try:
                # Each reducer starts as soon as the merge has passed its keys.
                with closing(sort.merge(outputs, paths, least_bytes)) as merged:
                    reducers = (self._reducer(step_num, *each) for each in enumerate(merged))
                    run(self._with_parts(step_num, reducers))
                return
            except LostOutputError as error:
                number = outputs.index(error.output) if error.output in outputs else -1
                losses[number] += 1
                if losses[number] >= sort.config.max_attempts:
                    raise
            # A random mapper may give other lines, so nothing of the reducers' is kept.
            for folder in (
                self._parts_folder,
                os.path.dirname(self._task_dir("reducer", step_num, 0)),
            ):
                with suppress(FileNotFoundError):
                    shutil.rmtree(folder)
            os.mkdir(self._parts_folder)
            if number >= 0:
                (outputs[number],) = run([maps[number]])

    def _reducer(self, step_num: int, number: int, source: str) -> Task:
        work = partial(self._call, "reducer", step_num, number)
        return Task(f"step {step_num + 1}, reducer {number}", work, partial(os.remove, source))

    def _task_output_path(self, kind: str, step_num: int, number: int) -> str:
        path: str = super()._task_output_path(kind, step_num, number)
        if kind != self._last_task_type_in_step(step_num):
            return path
        return os.path.join(self._parts_folder, os.path.basename(path))

    def _with_parts(self, step_num: int, tasks: Iterable[Task]) -> Iterator[Task]:
        """Make each task's part in turn. mrjob reads parts as they are listed, often by age."""
        kind = self._last_task_type_in_step(step_num)
        for number, task in enumerate(tasks):
            open(self._task_output_path(kind, step_num, number), "wb").close()
            yield task

    def _budget(self) -> tuple[int, int]:
        """Return how many tasks run at once, and the memory of each."""
        memory_bytes, slots = int(self.config.memory or 0), self.config.workers
        if slots is None:
            slots = self._num_cores()
            if hasattr(os, "sched_getaffinity") and not self._opts["num_cores"]:
                slots = len(os.sched_getaffinity(0))
            if memory_bytes:
                slots = min(slots, memory_bytes // _LEAST_TASK_BYTES)
        slots = max(slots, 1)
        return slots, max(memory_bytes // slots, 1 << 20) if memory_bytes else _DEFAULT_TASK_BYTES

    def _splits(self, step_num: int) -> Iterator[Split]:
        paths = list(self._input_paths_for_step(step_num))
        if self._has_manifest("mapper", step_num):
            return (Split(**split) for split in self._split_mapper_input(paths, step_num))
        return splits_of(paths, self._pick_mapper_split_size(paths, step_num))

    def _map(self, step_num: int, number: int, split: Split, sort: LineSort) -> MapOutput | None:
        step = self._get_step(step_num)
        lines = self._new_input_path("mapper", step_num, number)
        is_listed = self._has_manifest("mapper", step_num)  # Then mrjob has written its input.
        if not is_listed:
            split.copy_to(lines)
        if "mapper" in step:
            source, lines = lines, self._call("mapper", step_num, number, split)
            if not is_listed:
                os.remove(source)
        if "combiner" in step:
            outputs = [_sorted_away(sort, lines)]
            source = self._new_input_path("combiner", step_num, number)
            list(sort.merge(outputs, [source], line_bytes(outputs) + 1))
            os.remove(outputs[0].path)
            lines = self._call("combiner", step_num, number, split)
            os.remove(source)
        return _sorted_away(sort, lines) if "reducer" in step else None

    def _call(self, kind: str, step_num: int, number: int, split: Split | None = None) -> str:
        """Run a task on its input file, and return the path of its output."""
        try:
            with suppress(FileNotFoundError):  # An earlier attempt's.
                shutil.rmtree(self._task_working_dir(kind, step_num, number))
            self._run_task_func(kind, step_num, number, split and split._asdict())()
        except Exception as error:
            source = self._task_input_path(kind, step_num, number)
            error.add_note(f"Step {step_num + 1}, {kind} {number} was reading {source}")
            raise
        return self._task_output_path(kind, step_num, number)

    def _invoke_task_func(self, kind: str, step_num: int, number: int) -> Callable[..., None]:
        has_manifest = self._has_manifest(kind, step_num)
        is_script = self._get_step(step_num)[kind] == {"type": "script"}
        wants_interpreter = has_manifest or any(map(self._opts.get, _INTERPRETER_OPTIONS))
        if self.alias == "local" and (wants_interpreter or not is_script):
            return super()._invoke_task_func(kind, step_num, number)  # type: ignore[no-any-return]
        return partial(run_task, self.job_class, self._args_for_task(step_num, kind), has_manifest)

    def _has_manifest(self, kind: str, step_num: int) -> bool:
        return kind == "mapper" and step_num == 0 and bool(self._uses_input_manifest())

    def _new_input_path(self, kind: str, step_num: int, number: int) -> str:
        os.makedirs(self._task_dir(kind, step_num, number), exist_ok=True)
        return str(self._task_input_path(kind, step_num, number))


def _sorted_away(sort: LineSort, lines: str) -> MapOutput:
    output = sort.write(lines)
    os.remove(lines)
    return output


def _chunks(file: Any) -> Iterator[bytes]:
    """Whole lines, many at a time."""
    return iter(lambda: b"".join(file.readlines(BUFFER_BYTES)), b"")


def _cat_file(stock: Callable[[str], Iterator[bytes]], path: str) -> Iterator[bytes]:
    if path.endswith((".gz", ".bz2")) or not os.path.isfile(path):
        yield from stock(path)
        return
    with open(path, "rb") as file:
        yield from _chunks(file)
