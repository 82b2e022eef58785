"""`trim` from end to end, on a tokenizer of every type."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, processors
from trimming.tiny import CORPUS, KINDS, bpe, folder_of, numbered, spec_of, tokens, trained

import vocabframe as vf

SAMPLE = Path(__file__).parents[2] / "fixtures/formats/v1/trim"


def opened(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def saved(spec, tmp_path):
    (tmp_path / "old.json").write_text(spec.text, encoding="utf-8")
    return tmp_path / "old.json"


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in CORPUS))
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_every_document_encodes_as_before(tmp_path, corpus, kind):
    folder, out = folder_of(tmp_path / "old", kind), tmp_path / "new"
    result = vf.trim(folder, corpus)
    result.save(out)

    old, new = opened(folder), opened(out)
    assert [tokens(new, text) for text in CORPUS] == [tokens(old, text) for text in CORPUS]
    assert new.get_vocab() == result.token_to_id
    assert len(result) < old.get_vocab_size()
    old_ids = result.frame["old_id"].to_list()
    assert old_ids == sorted(old.token_to_id(token) for token in result.token_to_id)
    assert set(result.frame.filter("reserved")["text"]) == {"<unk>", "<pad>", "</s>"}
    before, after = (json.loads((path / "tokenizer.json").read_bytes()) for path in (folder, out))
    assert all(
        before[stage] == after[stage] for stage in ("normalizer", "pre_tokenizer", "decoder")
    )
    assert (result.verification.whole, result.verification.documents) == (True, len(CORPUS))
    assert vf.load(out) == result
    assert vf.verify(out, corpus).problems == ()


@pytest.mark.parametrize("kind", KINDS)
def test_a_lossy_trim_reports_what_it_changes(tmp_path, kind):
    folder = folder_of(tmp_path / "old", kind)
    result = vf.trim(folder, iter(CORPUS), top_k=3)
    result.save(tmp_path / "new")

    old, new = (
        [tokens(opened(f), text)[:-1] for text in CORPUS] for f in (folder, tmp_path / "new")
    )
    pairs, checked = list(zip(old, new, strict=True)), result.verification
    assert checked.changed_documents == sum(a != b for a, b in pairs) > 0
    assert checked.token_growth == pytest.approx(sum(map(len, new)) / sum(map(len, old)) - 1)
    assert checked.new_unknowns == sum(
        max(b.count("<unk>") - a.count("<unk>"), 0) for a, b in pairs
    )
    assert kind != "wordpiece" or checked.new_unknowns == 0


def test_a_large_corpus_is_sampled_from_all_over(tmp_path):
    folder = folder_of(tmp_path / "old", "wordlevel")
    corpus = ["the the "] * 3000 + ["cat the "] * 1000
    checked = vf.trim(folder, iter(corpus), top_k=1, verify_size=3200).verification
    assert (checked.whole, checked.bytes, checked.documents) == (False, 3200, 400)
    assert 95 <= checked.changed_documents <= 105

    checked = vf.trim(folder, iter(["".join(corpus) * 10]), verify_size="50kB").verification
    assert not checked.whole
    assert 50_000 <= checked.bytes < 70_000


def test_an_unk_word_stays_unk(tmp_path):
    # WordPiece takes "ab" and finds no "##c". Without "ab" it would spell a + ##bc.
    spec = spec_of(models.WordPiece(numbered(["?", "a", "x", "ab", "##bc", "z"]), unk_token="?"))
    result = vf.trim(saved(spec, tmp_path), iter(["a xbc abc"]), alphabet=False)
    assert list(result.token_to_id) == ["?", "a", "x", "ab", "##bc"]
    assert vf.explain(result, "ab").facts["needed_by"] == ["?"]


def test_a_bpe_without_unk_keeps_the_characters_that_would_vanish(tmp_path):
    result = vf.trim(saved(bpe("abcd", "b+c"), tmp_path), iter(["a a bc"]), min_count=2)
    assert list(result.token_to_id) == ["a", "b", "c", "d"]


def test_scores_keep_their_digits(tmp_path):
    # T5's scores. tokenizers writes the last one back as ...287, and Python shortens the first.
    scores = {"?": "0.0", "x": "-9.50", "-": "-5.129043102264404", "---": "-12.130167007446289"}
    text = spec_of(models.Unigram([(piece, 0.0) for piece in scores], 0)).text
    for piece, score in scores.items():
        text = text.replace(f'["{piece}",0.0]', f'["{piece}",{score}]')
    (tmp_path / "old.json").write_text(text)
    vf.trim(tmp_path / "old.json", keep_text="x -------").save(tmp_path / "new")
    stored = json.loads((tmp_path / "new/tokenizer.json").read_bytes(), parse_float=str)
    assert dict(stored["model"]["vocab"]) == scores


def test_padding_and_post_processors_follow_their_tokens(tmp_path):
    old = Tokenizer.from_str(trained("wordlevel"))
    cat, mat, rain = ((token, old.token_to_id(token)) for token in ("cat", "mat", "rain"))
    old.post_processor = processors.Sequence([processors.BertProcessing(cat, mat)])
    old.enable_padding(length=6, pad_id=rain[1], pad_token="rain")
    old.enable_truncation(5)
    old.save(str(tmp_path / "old.json"))
    result = vf.trim(tmp_path / "old.json", iter(["a a a a a a the"]))
    result.save(tmp_path / "new")
    assert tokens(opened(tmp_path / "new"), "the a a a") == ["mat", "the", "a", "a", "cat", "rain"]
    assert result.header["total_tokens"] == 7


def test_the_same_bytes_from_any_folder_and_after_resuming(tmp_path, corpus):
    written = []
    for name, options in (
        ("a", {}),
        ("b", {"work_dir": tmp_path / "w"}),
        ("c", {"work_dir": tmp_path / "w"}),
    ):
        result = vf.trim(folder_of(tmp_path / name), corpus, preset="digits", **options)
        result.save(out := tmp_path / name / "out")
        written.append(
            ({path.name: path.read_bytes() for path in out.iterdir()}, result.verification)
        )
    assert written[0] == written[1] == written[2]


def test_saved_counts_serve_their_own_tokenizer_only(tmp_path, corpus):
    folder = folder_of(tmp_path / "old")
    vf.trim(folder, corpus).save(tmp_path / "first")
    counts = tmp_path / "first/counts.parquet"
    assert vf.trim(folder, counts=counts, top_k=5) == vf.trim(folder, corpus, top_k=5)
    with pytest.raises(vf.ConfigError, match="not made with this tokenizer"):
        vf.trim(tmp_path / "first", counts=counts)


def test_a_broken_promise_leaves_no_folder(cli, tmp_path, corpus):
    folder = folder_of(tmp_path / "old")
    vf.trim(folder, iter(["the"])).counts.save(stale := tmp_path / "stale.parquet")
    run = cli("trim", folder, corpus, "--counts", stale, "--out", tmp_path / "new")
    assert run.status == 1
    assert "would encode differently" in run.err
    assert not (tmp_path / "new").exists()


def test_verify_notices_another_corpus(tmp_path, corpus):
    vf.trim(folder_of(tmp_path / "old"), corpus).save(tmp_path / "new")
    corpus.write_text(corpus.read_text() + '{"text": " rain"}\n')
    assert '"Ġrain" (0 to 1)' in vf.verify(tmp_path / "new", corpus).problems[-1]


def test_the_command(cli, tmp_path, corpus):
    folder, out = folder_of(tmp_path / "old"), tmp_path / "new"
    flags = ["--keep-token", "Ġrain", "--keep-token", "nonesuch", "--out", out, "--json"]
    dry = cli("trim", folder, corpus, *flags, "--dry-run")
    assert (dry.status, dry.json["out"], dry.json["verification"]) == (0, None, None)
    assert not out.exists()

    run = cli("trim", folder, corpus, *flags)
    assert run.json["size"] == dry.json["size"] == opened(out).get_vocab_size()
    assert run.json["counts_by_reason"]["explicit_token"] == 1
    assert run.json["unknown_tokens"] == ["nonesuch"]
    assert 'lacks 1 requested token: "nonesuch"' in run.err

    capped = cli("trim", folder, corpus, *flags[:2], "--max-size", "259", "--out", out)
    assert "Kept 259 of" in capped.out
    assert '--max-size took 1 requested token: "Ġrain"' in capped.err
    assert "script:NAME" in cli("trim", "--list-presets").out
    assert cli("trim").status == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", b"{}", "not a tokenizer.json"),
        ("tokenizer.json", b"\xff", "not UTF-8"),
        ("config.json", b"{", "config.json is not valid JSON"),
        ("config.json", b'{"vocab_size": 999, "pad_token_id": 998}', "pad_token_id is 998"),
        ("tokenizer_config.json", b"[]", "should hold a JSON"),
        ("tokenizer_config.json", b'{"added_tokens_decoder": {"x": 1}}', "malformed"),
    ],
)
def test_a_damaged_folder(cli, tmp_path, name, content, message):
    folder = folder_of(tmp_path / "old")
    (folder / name).unlink() if content is None else (folder / name).write_bytes(content)
    run = cli("trim", folder, "--keep-text", "a", "--out", tmp_path / "new")
    assert run.status == 1
    assert message in run.err


def test_a_local_tokenizer_needs_no_extra(tmp_path, corpus):
    absent = "import sys; sys.modules.update(huggingface_hub=None, jinja2=None)"
    code = f"{absent}; import vocabframe as vf; vf.trim(*sys.argv[1:3]).save(sys.argv[3])"
    folder = folder_of(tmp_path / "old")
    subprocess.run([sys.executable, "-c", code, folder, corpus, tmp_path / "new"], check=True)
    assert vf.load(tmp_path / "new") == vf.trim(folder, corpus)


@pytest.mark.peer
@pytest.mark.parametrize("kind", KINDS)
def test_transformers_loads_a_lone_tokenizer(tmp_path, kind):
    from transformers import AutoTokenizer

    vf.trim(folder_of(tmp_path / "old", kind) / "tokenizer.json", iter(CORPUS)).save(
        tmp_path / "new"
    )
    expected = [encoding.ids for encoding in opened(tmp_path / "new").encode_batch(CORPUS)]
    assert AutoTokenizer.from_pretrained(tmp_path / "new")(CORPUS)["input_ids"] == expected


def test_the_stored_sample_opens():
    assert vf.verify(SAMPLE).problems == ()
    assert vf.load(SAMPLE).frame["old_id"].to_list()[:3] == [0, 1, 2]
    assert tokens(opened(SAMPLE), "the cat") == ["▁the", "▁cat"]
    assert vf.explain(SAMPLE, " dog").facts["removed_by"] == "unused"


def test_a_job_file_that_names_the_retired_fast_opens(tmp_path, corpus):
    (tmp_path / "job.toml").write_text("fast = false\n")
    folder = folder_of(tmp_path / "old")
    filed = vf.trim(folder, corpus, config=tmp_path / "job.toml")
    assert filed.token_to_id == vf.trim(folder, corpus).token_to_id
