"""Files for training: offsets, the validation split, and what a run may replace."""

import hashlib
import itertools
import json
import os
import shutil

import numpy as np
import pytest
from support import CORPUS, FIXTURES, contents, documents_of, quietly, words, write

import vocabframe as vf
from vocabframe.encoding import token_files

TEXTS = [words(seed, seed % 13) for seed in range(40)]
MARKED = [text + "<|turn|> <eos>" * (n % 3) for n, text in enumerate(TEXTS)]
SPLIT = ["t.validation.bin", "t.validation.bin.json", "t.validation.bin.offsets"]
PLAIN = ["t.bin", "t.bin.json", "t.bin.offsets"]


def stored(path):
    """The documents of a flat file, read as the manual says."""
    about = json.loads(path.with_name(f"{path.name}.json").read_bytes())
    ids = np.fromfile(path, np.dtype(about["dtype"]).newbyteorder("<")).tolist()
    offsets = np.fromfile(path.with_name(about["offsets"]), "<i8").tolist()
    assert (offsets[0], offsets[-1], len(offsets) - 1) == (0, len(ids), about["documents"])
    assert about["tokens"] == len(ids)
    return [ids[start:end] for start, end in itertools.pairwise(offsets)]


def is_aside(text, share):
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big") < share * 2**64


@pytest.mark.parametrize(
    "flags", [{}, {"bos": False}, {"eos": True}, {"eos": True, "allow_special": True}], ids=str
)
def test_each_document_is_on_the_side_of_its_hash(learned, tmp_path, any_block, flags):
    write(tmp_path, {f"in/{n:02}.txt": text for n, text in enumerate(MARKED)})
    flags = {"allow_special": False} | flags
    about = vf.encode(learned, tmp_path / "in", out=tmp_path / "t.bin", validation=0.4, **flags)
    tokenizer = vf.Tokenizer(learned)
    for name, side in [("t.bin", False), ("t.validation.bin", True)]:
        texts = [text for text in MARKED if is_aside(text, 0.4) == side]
        assert len(texts) > 5 and stored(tmp_path / name) == tokenizer.encode_batch(texts, **flags)
    assert about["validation"]["documents"] == len(texts)


def test_the_split_is_the_same_for_any_format_and_a_larger_corpus(learned, tmp_path):
    write(tmp_path, {"more.jsonl": "".join(json.dumps({"text": t}) + "\n" for t in TEXTS[::-1])})
    vf.encode(learned, iter(TEXTS[:20]), out=tmp_path / "a", validation=0.3)
    vf.encode(learned, tmp_path / "more.jsonl", out=tmp_path / "b", validation=0.3)
    for side in ("", ".validation"):
        earlier = stored(tmp_path / f"a{side}")
        assert earlier and stored(tmp_path / f"b{side}")[::-1][: len(earlier)] == earlier


def test_a_split_far_from_its_share_is_told(letters, tmp_path):
    texts = ["a " * 9, "b", "a", "c"]
    assert [is_aside(text, 0.2) for text in texts] == [False, False, False, True]
    with pytest.warns(vf.VocabframeWarning, match="t.validation: 1 token where about 2 were"):
        vf.encode(letters, iter(texts), out=tmp_path / "t", validation=0.2, bos=False, eos=False)
    vf.encode(letters, iter(texts[1:]), out=tmp_path / "t", validation=0.2)


def test_a_long_document_that_is_skipped_leaves_no_ids(letters, tmp_path, any_block):
    write(tmp_path, {"in/1.txt": b"a b " * 9 + b"\xff a", "in/2.txt": "c " * 9})
    with quietly():
        vf.encode(letters, tmp_path / "in", out=tmp_path / "t", on_error="skip", eos=True)
    assert stored(tmp_path / "t") == [[2, *[6] * 9, 3]]


def test_a_decoded_document_begins_a_line_and_gets_no_second_line_end(cli, learned):
    vf.encode(learned, iter(["one", "two\n", "", "three\r\n", "four"]), out="t.bin")
    assert cli("decode", learned, "t.bin").out == "one\ntwo\n\nthree\r\nfour"


def test_decoding_gives_the_documents_back(cli, learned, foreign, tmp_path):
    for name, mark, more in [(learned, "<eos>", ["--allow-special"]), (foreign, "b", [])]:
        write(tmp_path, {"in.txt": f"a{mark}a\n\nb a\n"})
        cli("encode", name, "in.txt", "--per-line", "--eos", "--out", "t.bin", *more)
        assert cli("decode", name, "t.bin").out == f"a{mark}a\n\nb a"
    write(tmp_path, {"t.bin.offsets": bytes(32)})
    assert "t.bin.offsets" in cli("decode", foreign, "t.bin").err


@pytest.mark.parametrize(("share", "empty"), [(0, "t.validation.bin"), (1, "t.bin")])
def test_an_empty_side(letters, tmp_path, share, empty):
    vf.encode(letters, iter(["a"]), out=tmp_path / "t.bin", validation=share)
    assert stored(tmp_path / empty) == []


def test_bad_shares(cli, learned):
    assert "from 0 to 1" in cli("encode", learned, CORPUS, "--out", "t", "--validation", 5).err
    assert cli("encode", learned, "--validation", 0.1).status == 2
    assert "needs a file" in cli("encode", learned, CORPUS, "--out", "new/", "--layout", "flat").err


def test_the_reader_passes_the_files_over(learned, tmp_path):
    write(tmp_path, {"a.txt": "the tide"})
    with quietly():
        vf.encode(learned, tmp_path, out=tmp_path / "t.bin", validation=0.5)
        assert documents_of(tmp_path) == ["the tide"]
        assert set(vf.count(tmp_path).manifest["reason"]) == {None, "vocabframe's own output"}


def test_a_rerun_removes_what_it_owns_and_no_more(learned, tmp_path):
    vf.encode(learned, iter(TEXTS), out=tmp_path / "t.bin", validation=0.5)
    for suffix in ("", ".json"):  # the copy's description still lists the first one's files
        shutil.copy(tmp_path / f"t.bin{suffix}", tmp_path / f"u.bin{suffix}")
    vf.encode(learned, iter(TEXTS), out=tmp_path / "u.bin")
    assert sorted(os.listdir(tmp_path))[:6] == PLAIN + SPLIT
    vf.encode(learned, iter(TEXTS), out=tmp_path / "t.bin")
    assert sorted(os.listdir(tmp_path)) == [*PLAIN, "u.bin", "u.bin.json", "u.bin.offsets"]


def test_a_corpus_that_is_named_like_the_output_is_not_loaded(letters, tmp_path, monkeypatch):
    loaded, real = [], token_files.json_in
    monkeypatch.setattr(token_files, "json_in", lambda path: loaded.append(path.name) or real(path))
    write(tmp_path, {"t.json": '[{"text": "a b"}]'})
    for _ in range(2):
        vf.encode(letters, tmp_path / "t.json", out=tmp_path / "t.bin")
    assert set(loaded) == {"t.bin.json"}


def unread():
    raise AssertionError("the guard comes before any encoding")
    yield


@pytest.mark.parametrize("name", PLAIN[1:] + SPLIT)
def test_a_file_in_the_way_is_spared(learned, tmp_path, name):
    write(tmp_path, {name: "mine"})
    options = {"out": tmp_path / "t.bin", "validation": 0.5}
    with pytest.raises(vf.ArtifactError, match="pass force=True"):
        vf.encode(learned, unread(), **options)
    with pytest.raises(vf.ArtifactError, match="would be lost"):
        vf.encode(learned, tmp_path / name, force=True, format="text", **options)
    assert contents(tmp_path) == {name: b"mine"}
    vf.encode(learned, iter(TEXTS), force=True, **options)
    assert sorted(os.listdir(tmp_path)) == PLAIN + SPLIT


@pytest.mark.parametrize("name", PLAIN[1:] + SPLIT)
def test_a_part_of_another_encoding_is_no_output(learned, tmp_path, name):
    vf.encode(learned, iter(TEXTS), out=tmp_path / "t.bin", validation=0.5)
    with pytest.raises(vf.ArtifactError, match=r"is a part of t\.bin"):
        vf.encode(learned, unread(), out=tmp_path / name)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer", "config"])
def test_a_foreign_tokenizer_is_not_replaced(foreign, name):
    with pytest.raises(vf.ArtifactError, match="would be lost"):
        vf.encode(foreign, unread(), out=foreign / name, force=True)


def test_a_link_is_neither_followed_nor_replaced(letters, tmp_path):
    (write(tmp_path, {"mine": "mine"}) / "t.bin").symlink_to("mine")
    with pytest.raises(vf.ConfigError, match="is a link"):
        vf.encode(letters, unread(), out=tmp_path / "t.bin", force=True)


def test_a_failed_run_leaves_the_earlier_files(learned, tmp_path):
    out = tmp_path / "out/t.bin"
    vf.encode(learned, iter(TEXTS), out=out, validation=0.5)
    before = contents(write(tmp_path, {"a.txt": "fine", "b.txt": b"caf\xe9"}))
    with pytest.raises(vf.CorpusError):
        vf.encode(learned, [tmp_path / "a.txt", tmp_path / "b.txt"], out=out)
    assert contents(tmp_path) == before


def test_a_second_run_at_once_is_refused(letters, tmp_path):
    def texts():
        with pytest.raises(vf.ArtifactError, match="Another run is writing"):
            vf.encode(letters, iter(["b"]), out=tmp_path / "t")
        yield "a"

    vf.encode(letters, texts(), out=tmp_path / "t")
    assert stored(tmp_path / "t") == [[2, 4]]


def visible(folder):
    return {name: data for name, data in contents(folder).items() if name[0] != "."}


@pytest.fixture
def swap(letters, tmp_path, monkeypatch):
    """Replaces many files with others, calling `watch` before each removal or move."""

    def run(folder, watch):
        def watched(real):
            return lambda *given, **more: (watch(), real(*given, **more))[1]

        shutil.copytree(tmp_path / "old", folder)
        with monkeypatch.context() as patch:
            for name in ("unlink", "rename", "replace", "rmdir"):
                patch.setattr(os, name, watched(getattr(os, name)))
            vf.encode(letters, iter("abc"), out=folder / "t.bin", layout="megatron", validation=0.5)

    with quietly():
        vf.encode(letters, iter("cba"), out=tmp_path / "old/t.bin", shard_tokens=2, validation=0.3)
    run(tmp_path / "new", lambda: None)
    return run, contents(tmp_path / "old"), contents(tmp_path / "new")


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new(cli, letters, swap, tmp_path):
    run, old, new = swap
    steps = []  # the folder as a kill would leave it
    run(tmp_path / "out", lambda: steps.append(contents(tmp_path / "out")))
    letters.save("letters")
    cut_off = 0
    for number, step in enumerate(steps):
        folder = write(tmp_path / f"step{number}", step)
        if (files := visible(folder)) in (old, new):
            continue
        cut_off += 1
        assert "t.bin.json" not in files
        assert files.items() <= old.items() or files.items() <= new.items()
        if number % 2:
            assert cli("decode", "letters", folder / "t.bin").out == "a"
        else:
            with pytest.raises(AssertionError, match="the guard"):  # a run that fails at once
                vf.encode(letters, unread(), out=folder / "t.bin")
        assert contents(folder) == new and len(os.listdir(folder)) == len(new)
    assert cut_off > len(old)


def test_ctrl_c_at_any_step_leaves_the_old_files_or_the_new(swap, tmp_path):
    run, old, new = swap
    found = []
    while len(found) < 99:
        steps, folder = itertools.count(), tmp_path / f"step{len(found)}"

        def interrupt(steps=steps):
            if next(steps) == len(found):
                raise KeyboardInterrupt

        try:
            run(folder, interrupt)
            break
        except KeyboardInterrupt:
            found.append([old, new].index(visible(folder)))
    assert found == sorted(found) and found[0] == 0 and sum(found) > len(old)


def test_the_stored_files(cli):
    folder = FIXTURES / "formats/v1"
    lines = (CORPUS / "postcards.txt").read_text("utf-8").splitlines()
    for name, side in [("tokens.bin", False), ("tokens.validation.bin", True)]:
        texts, path = [t for t in lines if is_aside(t, 0.4) == side], folder / "split-tokens" / name
        assert len(stored(path)) == len(texts) > 0
        assert cli("decode", folder / "bpe", path).out == "\n".join(texts)
