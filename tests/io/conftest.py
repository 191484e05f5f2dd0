import pickle

import pytest

from fastshuffle.io.sink import Output


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def through_splits():
    """Read as workers would: from pickled splits."""

    def through_splits(files, target_bytes):
        splits = pickle.loads(pickle.dumps(list(files.splits(target_bytes))))
        return [record for split in splits for batch in split.read() for record in batch.records]

    return through_splits


@pytest.fixture(scope="session")
def publish():
    """Write each list of records as one part, as workers would, and commit."""

    def publish(target, *lists, **options):
        output = Output(target, **options)
        parts = []
        try:
            for number, records in enumerate(lists):
                writer = pickle.loads(pickle.dumps(output)).open_part(number, "0")
                try:
                    writer.write(records[:1])
                    writer.write(records[1:])
                    parts.append(pickle.loads(pickle.dumps(writer.close())))
                except BaseException:
                    writer.abort()
                    raise
            output.commit(parts[::-1], len(lists))
        finally:
            output.abort()
        return output

    return publish
