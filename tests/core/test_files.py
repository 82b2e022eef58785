import json
import os
import resource
import shutil
import subprocess
import sys

import polars as pl
import pyarrow.parquet as pq
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from support import COMMAND, CORPUS, FIXTURES, ROOT, contents, run, words, write

import vocabframe as vf
from vocabframe.show.text import escape, unescape

FIVE = {
    "counts.parquet",
    "manifest.parquet",
    "vocabulary.json",
    "vocabulary.parquet",
    "vocabulary.txt",
}


def test_the_fixture_gives_the_expected_vocabulary():
    expected = [tuple(row) for row in json.loads((FIXTURES / "expected.json").read_bytes())]
    built = vf.build(manifest=FIXTURES / "manifest.sha256", config=FIXTURES / "config.toml")
    assert built.frame.select("text", "count").rows() == expected
    assert expected[5:] == reference.ranking(p.read_text("utf-8") for p in CORPUS.iterdir())[:115]


def test_output_is_fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    vf.build(manifest="fixtures/manifest.sha256", config="fixtures/config.toml").save(tmp_path)
    assert set(contents(ROOT / "output")) == set(contents(tmp_path)) == FIVE
    for name in FIVE:
        read = pl.read_parquet if name.endswith("parquet") else type(ROOT).read_bytes
        ours, stored = read(tmp_path / name), read(ROOT / "output" / name)
        assert ours.equals(stored) if name.endswith("parquet") else ours == stored, name


def test_equal_bytes_across_runs_threads_and_folders(tmp_path):
    files = {f"corpus/{n}.txt": words(n, 20_000) for n in range(3)}
    results = []
    for threads in (1, 2, 7):
        folder = write(tmp_path / str(threads), files)
        assert run("build", "corpus", "--threads", threads, cwd=folder).returncode == 0
        results.append(contents(folder / "output"))
    assert results[0] == results[1] == results[2]
    vf.build(tmp_path / "1" / "corpus").save(tmp_path / "api")
    assert contents(tmp_path / "api")["vocabulary.json"] == results[0]["vocabulary.json"]


def test_files_keep_exact_text_and_only_the_table_escapes(tmp_path):
    texts = ["\x00", "\t", "\n", "\x1b[2J", " ", '"', "\\s", "é", "\u0301", "\u200b", "\u2028"]
    vf.build(records=pl.DataFrame({"text": texts})).save(tmp_path)
    stored = (tmp_path / "vocabulary.json").read_text("utf-8")
    assert [entry["text"] for entry in json.loads(stored)["entries"][4:]] == texts
    assert sum('"id"' in line for line in stored.splitlines()) == 4 + len(texts)
    assert pl.read_parquet(tmp_path / "vocabulary.parquet")["text"][4:].to_list() == texts
    table = (tmp_path / "vocabulary.txt").read_text("utf-8").splitlines()[-len(texts) :]
    shown = r'\u{0} \t \n \u{1B}[2J \s " \\s é \u{301} \u{200B} \u{2028}'
    assert [line.split()[-1] for line in table] == shown.split()
    assert vf.verify(tmp_path)


@given(st.lists(st.characters() | st.sampled_from([*"\\su{}0A ", "\\u{41}"])).map("".join))
def test_escaping_is_reversible_and_visible(text):
    assert unescape(escape(text)) == text
    assert escape(text).isprintable() and " " not in escape(text)


@pytest.fixture
def earlier(tmp_path):
    folder = write(tmp_path / "out", {"notes.txt": "mine", "tokenizer.json": "mine too"})
    vf.build(iter(["old"])).save(folder)
    return folder


def test_other_files_stay(earlier):
    vf.build(CORPUS).save(earlier)
    assert set(os.listdir(earlier)) == FIVE | {"notes.txt", "tokenizer.json"}


def test_a_file_of_ours_that_the_new_result_lacks_goes(tmp_path):
    shutil.copytree(FIXTURES / "formats/v1/harris", tmp_path / "out")
    vf.build(CORPUS).save(tmp_path / "out")
    assert set(os.listdir(tmp_path / "out")) == FIVE


def test_a_failed_build_changes_nothing(cli, tmp_path, earlier):
    before = contents(earlier)
    assert cli("build", write(tmp_path / "bad", {"a.txt": b"\xff!"}), "--out", earlier).status == 1
    assert contents(earlier) == before


def test_a_full_disk_changes_nothing(earlier):
    before = contents(earlier)
    result = subprocess.run(
        [*COMMAND, "build", CORPUS, "--out", earlier],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "cannot be written: File too large" in result.stderr
    assert contents(earlier) == before


KILLED = """
import os, sys, vocabframe as vf
vocabulary, steps = vf.build(iter(["new"])), iter(range(int(sys.argv[2]), -1, -1))
def audit(event, _):
    if event == "os.rename" and not next(steps):
        os._exit(9)
sys.addaudithook(audit)
vocabulary.save(sys.argv[1])
"""


@pytest.mark.parametrize(("renames", "word"), [(0, "old"), (1, "new"), (3, "new"), (5, "new")])
def test_a_kill_at_any_step_leaves_one_whole_result(earlier, renames, word):
    assert subprocess.run([sys.executable, "-c", KILLED, earlier, str(renames)]).returncode == 9
    assert vf.load(earlier).id_to_token[4] == word
    assert vf.verify(earlier, iter([word]))


def test_a_first_run_that_was_killed_in_its_move_can_be_run_again(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, "2"]).returncode == 9
    assert vf.build(iter(["again"]), out=tmp_path) == vf.load(tmp_path)


def edit_entry(id, **changes):
    return lambda stored: stored["entries"][id].update(changes)


def swap_counts(stored):
    first, second = stored["entries"][5:7]
    first["count"], second["count"] = second["count"], first["count"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stored: stored.update(format_version=2), "newer"),
        (lambda stored: stored.pop("corpus_id"), "corpus_id is missing"),
        (lambda stored: stored.update(entries=[1]), "not JSON with a vocabulary's entries"),
        (lambda stored: stored["entries"].pop(6), "gap"),
        (lambda stored: stored["entries"].pop(), "vocabulary_id"),
        (lambda stored: stored["config"].update(lowercase=True), "config_id"),
        (lambda stored: stored.update(max_size=5), "max_size"),
        (lambda stored: stored.update(files=["../victim"]), "out of the folder"),
        (edit_entry(7, text="<pad>"), "same text"),
        (edit_entry(7, text=None), "lacks"),
        (edit_entry(7, count=36), "add up"),
        (edit_entry(7, count=-1), "-1"),
        (edit_entry(7, count="35"), "35"),
        (edit_entry(7, reserved=True), "reserved"),
        (swap_counts, "ordering"),
    ],
)
def test_loading_refuses_damage_by_name(tmp_path, damage, message):
    stored = json.loads((ROOT / "output/vocabulary.json").read_bytes())
    damage(stored)
    write(tmp_path, {"vocabulary.json": json.dumps(stored)})
    with pytest.raises(vf.ArtifactError, match=rf"vocabulary\.json.*{message}"):
        vf.load(tmp_path)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    vf.build(iter(["other"])).save(folder := tmp_path_factory.mktemp("other"))
    return folder


@pytest.mark.parametrize("name", sorted(FIVE))
@pytest.mark.parametrize("harm", ["cut", "flipped", "gone", "foreign"])
def test_verify_names_the_file_that_is_wrong(cli, tmp_path, other, name, harm):
    path = shutil.copytree(ROOT / "output", tmp_path / "out") / name
    data = path.read_bytes()
    at = 50
    if name.endswith("parquet"):  # the last byte of the first column's values
        column = pq.read_metadata(path).row_group(0).column(0)
        at = column.data_page_offset + column.total_compressed_size - 1
    path.unlink()
    if harm != "gone":
        flipped = data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]
        foreign = (other / name).read_bytes()
        path.write_bytes({"cut": data[:-40], "flipped": flipped, "foreign": foreign}[harm])
    result = cli("verify", "out")
    assert (result.status, name in result.out) == (1, True), result.out


@pytest.mark.parametrize("name", ["frequency", "extended"])
def test_format_1_results_open(name):
    folder = FIXTURES / "formats/v1" / name
    assert vf.verify(folder)
    assert vf.load(folder).id_to_token[4] == " "
    assert vf.load(folder / "vocabulary.parquet") == vf.load(folder)


def test_format_1_counts_and_config_open():
    folder = FIXTURES / "formats/v1"
    built = vf.build(counts=folder / "counts.parquet", config=folder / "config.toml")
    assert built == vf.load(folder / "frequency")
