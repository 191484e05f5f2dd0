import pytest

from fastshuffle.cli import stream as command
from fastshuffle.errors import ShuffleError


class Stream:
    """Runs `fastshuffle stream` in this process, from the file `in` to the folder `out`."""

    def __init__(self, folder, scratch):
        self.input, self.output, self.scratch = folder / "in", folder / "out", scratch

    def status(self, text, *arguments):
        if text is not None:
            self.input.write_bytes(text)
        paths = ["-input", self.input, "-output", self.output, "--tmp", self.scratch]
        return command.main([*map(str, paths), "--workers", "2", *map(str, arguments)])

    def files(self):
        return {path.name: path.read_bytes() for path in sorted(self.output.iterdir())}

    def __call__(self, text, *arguments):
        """Return the contents of the parts."""
        assert self.status(text, "--overwrite", *arguments) == 0
        files = self.files()
        assert files.pop("_SUCCESS") == b""
        return list(files.values())

    def failure(self, text, *arguments):
        with pytest.raises(ShuffleError) as caught:
            self.status(text, *arguments)
        assert not self.output.exists()
        return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", ())])


@pytest.fixture
def stream(tmp_path, scratch, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield Stream(tmp_path, scratch)
    assert not list(tmp_path.glob(".fastshuffle*"))
