"""A streaming job's output folder."""

from fastshuffle.io.formats import Kind
from fastshuffle.io.sink import Output, Part


class StreamOutput(Output):
    """Lines, whatever the folder's name suggests. If `lazy`, an empty part makes no file."""

    def __init__(
        self, folder: str, compression: str | None, overwrite: bool, lazy: bool, part_count: int
    ) -> None:
        super().__init__(folder and folder.rstrip("/") + "/", "lines", overwrite)
        self._kind = Kind("lines", compression)
        self._lazy, self._part_count = lazy, part_count

    def commit(self, parts: list[Part], part_count: int) -> None:
        super().commit(parts, self._part_count)  # Without reducers, there is one for each map.

    def _folder_files(self, parts: list[Part], part_count: int) -> dict[str, str]:
        files = super()._folder_files(parts, part_count)
        wanted = {files["_SUCCESS"], *(part.path for part in parts)}
        return {name: path for name, path in files.items() if path in wanted or not self._lazy}
