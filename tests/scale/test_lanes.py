"""Several sources are read at once, and nothing shows it."""

import sqlite3
import threading

import pytest
import reference
from support import counted, words, write

import vocabframe as vf
from vocabframe.corpus import reader

TEXTS = {f"{n:02}.txt": words(n, 40 * (n % 5) ** 3) for n in range(20)}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("vocabframe.engine.threads._LANE", 2000)
    monkeypatch.setattr("vocabframe.corpus.batches.BLOCK", 1000)
    monkeypatch.setattr("vocabframe.engine.budget.Budget.threads", 4)
    return write(tmp_path / "c", TEXTS)


def test_counts_documents_and_the_manifest_are_those_of_one_reader(corpus):
    counts = vf.count(corpus, documents=True)
    assert counted(counts) == reference.ranking(TEXTS.values())
    types = [set(reference.tokens(text)) for text in TEXTS.values()]
    assert all(
        n == sum(t in each for each in types) for t, n in counts.frame["text", "documents"].rows()
    )
    assert counts.manifest["bytes"].to_list() == [len(text.encode()) for text in TEXTS.values()]


def test_a_slow_source_does_not_hold_up_the_others(corpus, monkeypatch):
    last_begun, read_file = threading.Event(), reader.read_file

    def waiting(reading, *rest):
        source = reading.source
        if source.path.endswith("04.txt"):
            last_begun.set()
        assert not source.path.endswith("00.txt") or last_begun.wait(30)
        return read_file(reading, *rest)

    monkeypatch.setattr(reader, "read_file", waiting)
    monkeypatch.setattr("vocabframe.engine.threads._LANE", 0)
    assert vf.count(corpus).total_documents == 20


def test_the_first_fault_in_the_manifests_order_is_told(corpus):
    write(corpus, {"04.txt": TEXTS["04.txt"].encode() * 9 + b"\xff", "08.txt": b"\xfe!"})
    with pytest.raises(vf.CorpusError, match=r"04\.txt"):
        vf.count(corpus)


def test_an_iterator_is_read_by_the_thread_that_gave_it():
    database = sqlite3.connect(":memory:")
    assert vf.count(text for (text,) in database.execute("select 'a b'")).total_tokens == 3
    database.close()


def test_an_audit_is_resumed_and_keeps_its_sources_apart(corpus, tmp_path):
    for name in list(TEXTS)[8:]:
        (corpus / name).unlink()
    vocabulary = vf.build(corpus, max_size=50)
    with pytest.warns(vf.VocabframeWarning, match="named twice"):
        plain = vf.audit(vocabulary, [corpus, corpus / "01.txt"])
    lengths = [len(reference.tokens(text)) for text in TEXTS.values()][:8]
    assert plain.by_source["tokens"].to_list() == [lengths[0], 2 * lengths[1], *lengths[2:]]
    plain, work = vf.audit(vocabulary, corpus), tmp_path / "work"
    for _ in range(2):
        assert vf.audit(vocabulary, corpus, work_dir=work).facts == plain.facts
        assert len(list(work.glob("*.shard"))) == 8
    other = vf.build(corpus, max_size=60)
    assert vf.audit(other, corpus, work_dir=work).facts == vf.audit(other, corpus).facts
