import random

import pytest

from streamer.service.internals import Record
from streamer.service.ledger import Chunk, Ledger


def chunk_of(ledger, offsets, keys):
    records = [Record(offset, 0, key, b"", []) for offset, key in zip(offsets, keys, strict=True)]
    chunk = Chunk(ledger, records, [10] * len(records), 0.0)
    ledger.add(chunk)
    return chunk


def answer(chunk):
    chunk.ledger.answer(chunk, [b"%d" % record.offset for record in chunk.records], {})


def offsets_of(chunks):
    return [record.offset for chunk in chunks for record in chunk.records]


def test_a_slow_record_holds_its_own_key_and_the_commit_but_nothing_else():
    published = []
    ledger = Ledger("t", 0, 0, published.append, overtaking=True)
    slow = chunk_of(ledger, [0], [b"a"])
    ledger.mark_slow(slow)
    answer(chunk_of(ledger, [1, 2, 3], [b"b", b"a", None]))
    assert offsets_of(published) == [1, 3]
    ledger.acknowledge(published[0])
    assert (ledger.committable, ledger.overtaken_by) == (0, 4)
    answer(slow)
    assert offsets_of(published) == [1, 3, 0, 2]


@pytest.mark.parametrize("overtaking", [True, False])
@pytest.mark.parametrize("seed", range(100))
def test_any_order_of_events_keeps_keys_in_order_and_commits_only_the_acknowledged_prefix(seed, overtaking):
    rng = random.Random(seed)
    published, unanswered, sent = [], [], []
    acknowledged = 0
    ledger = Ledger("t", 0, 0, published.append, overtaking=overtaking)
    while len(sent) < 150 or unanswered or acknowledged < len(published):
        event = rng.choice(["fetch", "split", "answer", "answer", "acknowledge"])
        if event == "fetch" and len(sent) < 150:
            keys = rng.choices([None, b"", b"a", b"b", b"c"], k=rng.randint(1, 8))
            unanswered.append(chunk_of(ledger, range(len(sent), len(sent) + len(keys)), keys))
            sent += keys
        elif event == "split" and (fast := [chunk for chunk in unanswered if not chunk.slow]):
            whole = rng.choice(fast)
            parts = whole.cut_out([rng.randrange(len(whole.records))])
            ledger.replace(whole, [part for part, _ in parts])
            unanswered.remove(whole)
            for part, alone in parts:
                unanswered.append(part)
                if alone:
                    ledger.mark_slow(part)
        elif event == "answer" and unanswered:
            answer(unanswered.pop(rng.randrange(len(unanswered))))
        elif event == "acknowledge" and acknowledged < len(published):
            ledger.acknowledge(published[acknowledged])
            acknowledged += 1
        assert ledger.committable == min(set(range(len(sent) + 1)) - set(offsets_of(published[:acknowledged])))

    order = offsets_of(published)
    assert sorted(order) == list(range(len(sent)))
    assert [result for chunk in published for result in chunk.results] == [b"%d" % offset for offset in order]
    for key in (b"", b"a", b"b", b"c"):
        of_key = [offset for offset in order if sent[offset] == key]
        assert of_key == sorted(of_key)
    assert overtaking or order == sorted(order)
    assert (ledger.open_records, ledger.open_bytes, ledger.slow_records) == (0, 0, 0)
