"""A folder is one table: its shards share a text field, and its folders' keys are fields."""

import datetime
import json
import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import counted, documents_of, opened, quietly, write

import vocabframe as vf

FORMS = ["csv", "ndjson", "parquet", "ipc"]
INLINE = "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg00000"


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    getattr(pl.DataFrame(columns), f"write_{path.suffix[1:]}")(path)
    return path


def groups(source, **options):
    batches = opened(source, **options).batches(None)
    return [pair for b in batches for pair in zip(b.groups.tolist(), b.texts.tolist(), strict=True)]


@pytest.mark.parametrize("lacking", ["a", "z"])
@pytest.mark.parametrize("form", FORMS)
def test_a_shard_that_lacks_the_text_is_named(tmp_path, form, lacking):
    save(tmp_path / f"c/k=m/m.{form}", n=[1], url=["u"], text=["a"])
    save(tmp_path / f"c/k={lacking}/{lacking}.{form}", n=[1], url=["u"])
    for source in (tmp_path / "c", sorted(tmp_path.glob("c/*/*"))):
        for work in (None, tmp_path / "work"):
            with pytest.raises(vf.CorpusError, match="has no field 'text'") as raised:
                vf.count(source, on_error="skip", work_dir=work)
            assert raised.value.file.endswith(f"{lacking}.{form}")


def test_each_source_has_its_own_text_field(tmp_path):
    files = {
        "a/1.jsonl": '{"text": "a"}',
        "a/2.jsonl": '{"Text": "b"}',
        "b/1.jsonl": '{"body": "c"}',
    }
    write(tmp_path, files)
    assert documents_of([tmp_path / "a", tmp_path / "b"]) == ["a", "b", "c"]
    with pytest.raises(vf.CorpusError, match=r"b/1\.jsonl has no field 'text'"):
        documents_of(tmp_path)


def test_a_lone_string_beside_bytes_is_no_guess(tmp_path):
    save(tmp_path / "a.parquet", url=["u"], body=[b"a"])
    with pytest.raises(vf.CorpusError, match="text_field= with one or more of: url, body"):
        documents_of(tmp_path)
    assert documents_of(tmp_path, text_field="body") == ["a"]


def test_two_columns_with_one_name(tmp_path):
    table = pa.table([["a"], ["b"]], names=["text", "text"])
    pq.write_table(table, tmp_path / "a.parquet")
    write(tmp_path, {"a.jsonl": '{"text": "a"}\n' * 200 + '{"text": "a", "text": "b"}'})
    for source in (table, *tmp_path.iterdir()):
        with pytest.raises(vf.CorpusError, match="2 columns named 'text'"):
            documents_of(source)


@pytest.mark.parametrize("form", ["parquet", "ndjson"])
def test_the_items_of_a_list_are_documents_only_if_they_look_so_or_it_is_said(tmp_path, form):
    save(tmp_path / f"a.{form}", words=[["a", " b"], ["c"]], parts=[["a b"], ["c"]])
    with pytest.raises(vf.CorpusError, match=r'records=.*text_field="words\[\]"'):
        documents_of(tmp_path, text_field="words", on_error="skip")
    assert documents_of(tmp_path, text_field="words[]") == ["a", " b", "c"]
    assert documents_of(tmp_path, text_field="parts") == ["a b", "c"]


@pytest.mark.parametrize("form", FORMS)
def test_the_keys_of_folders_are_fields(tmp_path, any_block, form):
    save(tmp_path / f"lang=en/day=2026-01-31/p.{form}", n=[1, 2], body=["a", "b"])
    save(tmp_path / f"lang=a%2Fb/day=2026-02-01/p.{form}", n=[1], body=["c"])
    save(tmp_path / f"lang=__HIVE_DEFAULT_PARTITION__/day=2026-02-02/p.{form}", n=[1], body=["d"])
    assert groups(tmp_path, by="lang") == [(None, "d"), ("a/b", "c"), ("en", "a"), ("en", "b")]
    assert groups(tmp_path, by=["lang", "n", "day"], period="month") == [
        ("/1/2026-02", "d"),
        ("a%2Fb/1/2026-02", "c"),
        ("en/1/2026-01", "a"),
        ("en/2/2026-01", "b"),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_files_own_column_outranks_its_folder(tmp_path, form):
    save(tmp_path / f"content=x/lang=en/p.{form}", n=[1] * 200, lang=["fr"] * 200, body=["a"] * 200)
    assert set(groups(tmp_path, by="lang")) == {("fr", "a")}


def test_plain_text_has_its_folders_keys_too(tmp_path, any_block):
    write(tmp_path, {"lang=en/a.txt": "a\nb", "lang=de/a.txt": "c"})
    assert groups(tmp_path, by="lang", per_line=True) == [("de", "c"), ("en", "a"), ("en", "b")]


def test_a_key_is_part_of_the_identity_where_it_names_a_group(tmp_path):
    write(tmp_path, {"lang=en/a.jsonl": '{"text": "a"}', "lang=de/a.jsonl": '{"text": "a"}'})
    en, de = tmp_path / "lang=en", tmp_path / "lang=de"
    assert vf.count(en).corpus_id == vf.count(de).corpus_id
    assert vf.count(en, by="lang").corpus_id != vf.count(de, by="lang").corpus_id


def test_keys_have_the_type_that_all_their_values_fit(tmp_path):
    write(tmp_path, {f"n={n}/code={n}7/day=2026-01-0{n + 1}/a.txt": "a" for n in (0, 1)})
    first = next(opened(tmp_path).rows(None))
    assert first.columns.to_pylist() == [{"n": 0, "code": "07", "day": datetime.date(2026, 1, 1)}]
    assert first.source.folders == ("n=0", "code=07", "day=2026-01-01")


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "a Delta"),
        ("metadata/v1.metadata.json", "an Iceberg"),
        (".hoodie/hoodie.properties", "a Hudi"),
    ],
)
def test_data_files_within_a_table_stop_the_run(tmp_path, marker, kind):
    file = save(write(tmp_path, {marker: "{}"}) / "data/k=1/a.parquet", text=["a"])
    whole = [] if "Delta" in kind else [tmp_path]
    for source in (file, file.parent, f"{tmp_path}/**/*.parquet", *whole):
        with pytest.raises(vf.CorpusError, match=f"{kind} table.*(its log|LazyFrame)"):
            documents_of(source)


@pytest.fixture
def delta(tmp_path):
    """One row is deleted, one changed, and the last comes with a new column."""
    import deltalake

    path, rows = tmp_path / "t", {"text": ["a", "gone", "old"], "lang": ["e n/%", "de", "de"]}
    deltalake.write_deltalake(path, pa.table(rows), partition_by="lang")
    deltalake.DeltaTable(path).delete("text = 'gone'")
    deltalake.DeltaTable(path).update({"text": "'new'"}, predicate="text = 'old'")
    more = pa.table({"text": ["b"], "lang": pa.array([None], pa.string()), "stars": [5]})
    deltalake.write_deltalake(path, more, mode="append", schema_mode="merge")
    return path


@pytest.mark.peer
def test_a_delta_table_is_read_by_its_log(delta):
    assert groups(delta, by=["lang", "stars"]) == [("/5", "b"), ("de/", "new"), ("e n%2F%/", "a")]
    assert documents_of(delta.parent, exclude="lang=de") == ["b", "a"]
    assert set(vf.count(delta, format="delta").manifest["reason"]) == {"version 3 of a Delta table"}
    rows = [row for part in opened(delta).rows(None) for row in part.columns.to_pylist()]
    assert rows == [
        {"stars": 5, "lang": None},
        {"lang": "de", "stars": None},
        {"lang": "e n/%", "stars": None},
    ]


@pytest.mark.peer
def test_a_delta_table_is_verified_and_resumed(delta, tmp_path):
    import deltalake

    out, work = tmp_path / "out", tmp_path / "work"
    vf.build(delta, by="lang", out=out, work_dir=work)
    assert vf.verify(out, delta).problems == ()
    assert vf.verify(out, manifest=out / "manifest.parquet").problems == ()
    deltalake.DeltaTable(delta).delete("text = 'new'")
    assert "removed" in vf.verify(out, delta).problems[0]
    again = vf.count(delta, by="lang", work_dir=work)
    assert counted(again) == [("a", 1), ("b", 1)]
    assert set(again.manifest["reason"]) == {"version 4 of a Delta table"}


@pytest.mark.peer
def test_a_delta_table_that_cannot_be_read_whole_is_refused(delta):
    log = sorted((delta / "_delta_log").glob("*.json"))[-1]
    added = next(a["add"] for a in map(json.loads, log.read_text().splitlines()) if "add" in a)
    # The protocol's inline form of a bitmap that holds row 0 alone.
    vector = {"storageType": "i", "pathOrInlineDv": INLINE, "sizeInBytes": 34, "cardinality": 1}
    features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    actions = [
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    ]
    later = write(delta, {f"_delta_log/{4:020}.json": "\n".join(map(json.dumps, actions))})
    with pytest.raises(vf.CorpusError, match=r"with deletion vectors.*scan_delta"):
        documents_of(later)
    assert sorted(documents_of(pl.scan_delta(later))) == ["a", "new"]
    (delta / f"_delta_log/{4:020}.json").unlink()
    shutil.rmtree(delta / "lang=de")
    with pytest.raises(vf.CorpusError, match=r"lang=de/.*No such file"):
        documents_of(delta, on_error="skip")


@pytest.mark.peer
def test_a_text_column_that_a_delta_table_got_later(delta):
    import deltalake

    more = pa.table({"body": ["c"], "lang": ["fr"]})
    deltalake.write_deltalake(delta, more, mode="append", schema_mode="merge")
    with pytest.warns(vf.VocabframeWarning, match="left out 3 null rows"):
        assert counted(vf.count(delta, text_field="body")) == [("c", 1)]


def test_format_delta_needs_a_log(tmp_path):
    with pytest.raises(vf.CorpusError, match="is no Delta table"):
        documents_of(save(tmp_path / "a.parquet", text=["a"]).parent, format="delta")


def test_several_fields_have_a_column_each(tmp_path):
    frame = pl.DataFrame({"text": "a", "lang": ["a/b", "a", None], "group": ["c", "b/c", "%2F"]})
    with quietly():
        vf.build(frame, by=["lang", "group"], out=tmp_path)
    assert pl.read_parquet(tmp_path / "groups.parquet").sort("group").to_dict(as_series=False) == {
        "group": ["/%252F", "a%2Fb/c", "a/b%2Fc"],
        "lang": [None, "a/b", "a"],
        "by_group": ["%2F", "c", "b/c"],
        "text": ["a"] * 3,
        "count": [1] * 3,
    }
    assert vf.verify(tmp_path, frame).problems == ()
