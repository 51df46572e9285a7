import pytest

from streamer.formats.files import read_graphs, read_records
from tests.formats.reference import plain


@pytest.fixture
def save(tmp_path):
    def save(name, data):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


@pytest.fixture
def read_one(save):
    """The one graph in a file with this name and content, in plain form."""

    def read_one(name, data, **options):
        (graph,) = read_graphs(save(name, data), **options).graphs
        return plain(graph.batch)

    return read_one


@pytest.fixture
def outcomes(save):
    """Each record's line, id and count of nodes, or the message that refuses it."""

    def outcomes(name, data):
        found = []
        for records in read_records(save(name, data)):
            counts = iter(records.batch.node_counts.tolist())
            for position, (line, record_id) in enumerate(zip(records.lines, records.ids, strict=True)):
                refusal = records.refusals.get(position)
                found.append((line, record_id, refusal.message if refusal else next(counts)))
        return found

    return outcomes
