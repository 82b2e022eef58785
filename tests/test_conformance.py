"""What every method in the table must do."""

import json
import pickle
import shutil
from collections import Counter

import pytest
from support import CORPUS, FIXTURES, contents, quietly, write
from trimming.tiny import trained

import vocabframe as vf
from vocabframe.methods import METHODS, method_of

pytestmark = pytest.mark.filterwarnings("ignore:a document begins with")
TEXTS = ["The boats <bos> turn </s> <unk>,\r\n  don't they? Żółć 山 42", "", "the  cat"]


def original(folder):
    bare = json.loads(trained("byte_level")) | {"post_processor": None}
    settings = {"bos_token": "</s>", "tokenizer_class": "PreTrainedTokenizerFast"}
    files = {"tokenizer.json": json.dumps(bare), "tokenizer_config.json": json.dumps(settings)}
    return write(folder / "original", files)


MAKERS = {
    "frequency": lambda _: vf.build(CORPUS, max_size=90, scanner="whitespace", documents=True),
    "bpe": lambda _: vf.bpe(CORPUS, max_size=300),
    "harris": lambda _: vf.harris(CORPUS, segments=40),
    "trim": lambda folder: vf.trim(original(folder), CORPUS),
    "grow": lambda folder: vf.grow(original(folder), CORPUS, add=40),
    "retrain": lambda folder: vf.retrain(original(folder), CORPUS, max_size=330),
    "unigram": lambda _: vf.unigram(CORPUS, max_size=360),
    "wordpiece": lambda _: vf.wordpiece(CORPUS, max_size=300),
}


@pytest.fixture(scope="module", params=METHODS)
def made(request, tmp_path_factory):
    """A vocabulary as its method gave it, and the folder that it was saved to."""
    scratch = tmp_path_factory.mktemp(request.param)
    with quietly():
        vocabulary = MAKERS[request.param](scratch)
    assert vocabulary.header["method"] == request.param
    vocabulary.save(scratch / "saved")
    return vocabulary, scratch / "saved"


def copied(folder, tmp_path):
    """With its private folder, if it has one."""
    return shutil.copytree(folder.parent, tmp_path / "all") / folder.name


def test_it_loads_as_it_was_saved_and_saves_the_same_again(made, tmp_path):
    vocabulary, folder = made
    for path in (folder, folder / "vocabulary.json", folder / "vocabulary.parquet"):
        assert vf.load(path) == vocabulary
        assert vf.load(path).frame.schema == vocabulary.frame.schema
    vf.load(folder).save(tmp_path / "saved")
    vf.load(tmp_path / "saved").save(tmp_path / "saved")
    assert contents(tmp_path) == {n: v for n, v in contents(folder.parent).items() if "saved" in n}
    assert vf.verify(folder, CORPUS).problems == ()
    assert not vf.verify(folder, CORPUS / "harbour.txt")


def test_its_values_pickle(made):
    for vocabulary in (made[0], vf.load(made[1])):
        tokenizer = vf.Tokenizer(vocabulary)
        values = vocabulary, vocabulary.token_to_id, vocabulary.id_to_token
        *copies, counts, again = pickle.loads(pickle.dumps([*values, vocabulary.counts, tokenizer]))
        assert tuple(copies) == values and again.bos_id == tokenizer.bos_id is not None
        assert again.encode_batch(TEXTS) == tokenizer.encode_batch(TEXTS)
        assert counts.frame.equals(vocabulary.counts.frame)
        assert counts.settings == vocabulary.counts.settings
        with pytest.raises(TypeError):
            copies[1]["new"] = 1


def test_a_part_of_it_is_never_saved_over_the_whole(made, tmp_path):
    folder = copied(made[1], tmp_path)
    for part in (vf.load(folder / "vocabulary.json"), pickle.loads(pickle.dumps(made[0]))):
        with pytest.raises(vf.ArtifactError, match="which saving would delete"):
            part.save(folder, force=True)
    assert contents(folder) == contents(made[1])


def test_it_explains_its_entries(made):
    vocabulary, folder = made
    first, second = vocabulary.frame.filter(reserved=False).tail(2).to_dicts()
    assert first["text"] in vocabulary and "no such token" not in vocabulary
    facts = vf.explain(folder, id=first["id"]).facts
    assert (facts["id"], facts["count"]) == (first["id"], first["count"])
    assert vf.explain(folder, second["text"], first["text"]).facts["first"]["id"] == first["id"]
    assert "zebras" in vf.explain(folder, "zebras").text


def test_its_report_has_its_title_columns_and_entries(made, tmp_path):
    vf.report(made[1], tmp_path / "report.html")
    page, method = (tmp_path / "report.html").read_text("utf-8"), method_of(made[0])
    assert f"{method.title} vocabulary" in page and f"<dd>{len(made[0]):,}</dd>" in page
    columns = set(method.columns) & set(made[0].frame.columns)  # some come with a setting
    filled = {name for name in columns if any(made[0].frame[name].to_list())}
    assert {name for name in columns if f'"{name}":{{' in page} == filled


def test_audit_agrees_with_encode(made):
    texts = [*TEXTS, (CORPUS / "logbook.txt").read_text("utf-8")]
    used = Counter(id for ids in vf.Tokenizer(made[1]).encode_batch(texts, bos=False) for id in ids)
    audit = vf.audit(made[1], iter(texts))
    assert {id: n for id, n in audit.entries.select("id", "count").rows() if n} == used
    assert audit.tokens == used.total()


def test_verify_names_each_damaged_file(made, tmp_path):
    folder = copied(made[1], tmp_path)
    for path in sorted(folder.parent.glob("saved*/*")):
        data, other = path.read_bytes(), FIXTURES / "formats/v1/trim" / path.name
        for harmed in {data[:-9], b"\xff?", other.read_bytes() if other.exists() else b"{}"} - {
            data
        }:
            path.write_bytes(harmed)
            assert path.name in " ".join(vf.verify(folder).problems), harmed
        path.unlink()
        assert path.name in " ".join(vf.verify(folder).problems)
        path.write_bytes(data)
    assert vf.verify(folder)


def test_an_edit_of_its_settings_is_reported_and_stops_nothing(made, tmp_path):
    folder = copied(made[1], tmp_path)
    path = folder / "tokenizer_config.json"
    is_ours = path.exists()
    path.write_text(json.dumps((json.loads(path.read_bytes()) if is_ours else {}) | {"mine": 1}))
    assert vf.encode(folder, TEXTS[0]) == vf.encode(made[0], TEXTS[0])
    vf.load(folder).save(tmp_path / "copy")
    for each in (folder, tmp_path / "copy"):
        assert ["tokenizer_config.json" in p for p in vf.verify(each).problems] == [True] * is_ours


def test_it_keeps_its_meaning_when_its_folder_is_written_again(made, tmp_path):
    folder = copied(made[1], tmp_path)
    loaded = vf.load(folder)
    vf.load(FIXTURES / "formats/v1/trim").save(folder)
    assert vf.encode(loaded, TEXTS[0]) == vf.encode(made[0], TEXTS[0])
    # Counts stay open, and a tokenizer's own files are held. Any other is read when it is needed.
    if made[0].header["method"] in ("trim", "grow", "retrain", "wordpiece"):
        with pytest.raises(vf.ArtifactError, match=r"has changed since it was opened|is missing"):
            loaded.save(tmp_path / "copy")
        assert contents(tmp_path / "copy") == {}
    else:
        loaded.save(tmp_path / "copy")
        assert contents(tmp_path / "copy") == contents(made[1])


@pytest.mark.parametrize("name", ["", "vocabulary.json"])
def test_a_later_method_asks_for_an_upgrade(made, tmp_path, name):
    stored = json.loads((made[1] / "vocabulary.json").read_bytes())
    write(tmp_path, {"vocabulary.json": json.dumps(stored | {"method": "later", "max_size": []})})
    with pytest.raises(vf.ArtifactError, match=r"'later'.*Upgrade") as raised:
        vf.load(tmp_path / name)
    assert "damaged" not in str(raised.value)
