import json
import math
import os
from collections import Counter

import pytest
from support import CORPUS, quietly, write
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

import vocabframe as vf

TEXTS = {"eng.txt": "ab ab c", "deu.txt": "ab ab ab ab ab ab", "tha.txt": "x y z c c c c c c c c c"}


def words(*entries):
    vocab = {text: id for id, text in enumerate(["?", *entries])}
    tokenizer = Tokenizer(models.WordLevel(vocab, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def pieces(merges=(("a", "b"), ("Ġ", "ab"))):
    texts = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ab", "Ġab"]
    tokenizer = Tokenizer(models.BPE({text: id for id, text in enumerate(texts)}, list(merges)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


@pytest.fixture(autouse=True)
def files(cli, tmp_path):
    write(tmp_path, TEXTS)
    words("ab", "c", "d").save("words.json")
    pieces().save("pieces.json")


def test_a_table_worked_by_hand(cli):
    result = cli("compare", "words.json", "--on", *TEXTS, "--parallel", "--json").json
    names = ("source", "tokens", "bytes_per_token", "unknown_rate", "unused_entries", "cost")
    assert [tuple(row[name] for name in names) for row in result["rows"]] == [
        ("eng.txt", 3, 7 / 3, 0, 1, 1),
        ("deu.txt", 6, 17 / 6, 0, 2, 2),
        ("tha.txt", 12, 23 / 12, 0.25, 2, 4),
    ]
    # The costs differ by 1, 2 and 3, each pair counted twice, and their mean is 7/3.
    assert result["gini"] == {"words.json": pytest.approx(12 / 9 / (2 * 7 / 3))}
    assert "0.286  words.json" in cli("compare", "words.json", "--on", *TEXTS, "--parallel").out


@pytest.mark.parametrize("by_source", [False, True])
def test_each_tokenizer_agrees_with_its_own_library(by_source):
    names = ["words.json", "pieces.json"]
    rows = vf.compare(names, list(TEXTS), parallel=True, by_source=by_source).frame.to_dicts()
    assert [(r["tokenizer"], r["source"]) for r in rows] == [(n, s) for n in names for s in TEXTS]
    for row in rows:
        tokenizer = Tokenizer.from_file(row["tokenizer"])
        ids = tokenizer.encode(TEXTS[row["source"]]).ids
        entropy = math.log(sum((n / len(ids)) ** 2.5 for n in Counter(ids).values())) / -1.5
        efficiency = entropy / math.log(tokenizer.get_vocab_size())
        assert row["renyi_efficiency"] == pytest.approx(efficiency, abs=1e-9)
        assert row["cost"] == len(ids) / len(tokenizer.encode(TEXTS["eng.txt"]).ids)


def test_a_glob_is_one_source_unless_its_files_are_asked_for():
    def tokens(**options):
        return vf.compare("words.json", "*.txt", **options).frame["source", "tokens"].rows()

    assert tokens() == [("*.txt", 21)]
    each = [("deu.txt", 6), ("eng.txt", 3), ("tha.txt", 12)]
    assert tokens(by_source=True) == tokens(parallel=True) == each


def test_a_baseline_by_its_name_or_the_end_of_its_path(cli, tmp_path):
    write(tmp_path, {f"texts/{name}": text for name, text in TEXTS.items()})
    compare = ("compare", "words.json", "--on", "texts", "--baseline")
    for name in ("eng.txt", "texts/eng.txt", tmp_path / "texts/eng.txt"):
        result = cli(*compare, name, "--parallel", "--json").json
        assert [row["cost"] for row in result["rows"]] == [2, 1, 4]
    assert "each token of texts/tha.txt" in cli(*compare, "tha.txt", "--parallel").out
    assert "one of: texts/deu.txt, " in cli(*compare, "ng.txt", "--parallel").err
    assert "Pass --parallel" in cli(*compare, "eng.txt").err


def test_texts_that_are_not_parallel(cli, tmp_path, any_block):
    lines = {"a": "ab ab ab\nab ab ab\n", "b": "ab ab ab\r\nab ab", "c": "ab ab\nab\nab ab\n"}
    write(tmp_path / "texts", lines | {"README": "c"})
    compare = ("compare", "words.json", "pieces.json", "--parallel", "--on")
    refused = cli(*compare, "texts")
    assert (refused.status, "texts/README has 1 byte, under a tenth" in refused.err) == (1, True)
    told = cli(*compare, "texts", "--exclude", "README", "--work-dir", "work")
    assert (told.status, told.err.count("texts/a has 2, but texts/c has 3\n")) == (0, 1)
    assert cli(*compare, "texts/a", "texts/b").err == ""


def test_results_objects_and_documents_by_name():
    ours = vf.build(iter(["ab c"]))  # its blanks are tokens
    frame = vf.compare({"ours": ours, "theirs": words("ab")}, {"new": ["ab c", "c"]}).frame
    assert frame["tokenizer", "source", "tokens", "unknown_rate"].rows() == [
        ("ours", "new", 4, 0),
        ("theirs", "new", 3, 2 / 3),
    ]


def test_tokenizers_share_a_work_folder_but_no_counts():
    for _ in range(2):
        with quietly():
            found = vf.compare(["words.json", "pieces.json"], "eng.txt", work_dir="work")
        assert found.frame["tokens"].to_list() == [3, 4]


def test_a_notice_is_given_once_and_names_stay_text(cli, tmp_path):
    write(tmp_path, {"\x1b[2J/a.txt": "ab", "\x1b[2J/bad.txt": b"\xe9"})
    result = cli("compare", "words.json", "pieces.json", "--on", "\x1b[2J", "--on-error", "skip")
    assert (result.status, result.err.count("bad.txt")) == (0, 1)
    assert "\x1b" not in result.out + result.err


def test_the_plot_holds_the_costs():
    chart = vf.compare("words.json", list(TEXTS), parallel=True).plot().to_dict()
    assert chart["encoding"]["x"]["field"] == "cost"
    assert [row["cost"] for row in next(iter(chart["datasets"].values()))] == [1, 2, 4]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["eng.txt"], 2, "--on SOURCE"),
        (["--on", "eng.txt", "--parallel"], 1, "two sources or more"),
        (["--on", "eng.txt", "eng.txt"], 1, "named twice"),
        (["--on", "eng.txt", "empty"], 1, "empty has no tokens"),
        (["gone.json", "--on", "eng.txt"], 1, "gone.json: no such file"),
        (["pieces.json", "--on", "-"], 1, "only once"),
    ],
)
def test_refusals(cli, tmp_path, arguments, status, message):
    write(tmp_path, {"empty": " "})
    result = cli("compare", "words.json", *arguments)
    assert (result.status, message in result.err) == (status, True), result.err


def test_one_source_hides_in_the_pool_but_not_from_each_source(cli):
    audit = ("audit", "words.json", *TEXTS, "--max-unknown", 0.2, "--json")  # 3 of 21; 3 of 12
    passed, failed = cli(*audit), cli(*audit, "--each-source")
    assert (passed.status, "error" in passed.json) == (0, False)
    assert (failed.status, failed.json["error"]["kind"], failed.json["tokens"]) == (1, "gate", 21)
    assert failed.json["failures"] == ["tha.txt: unknown_rate is 0.25, above max_unknown 0.2"]
    assert "needs a limit" in cli("audit", "words.json", "eng.txt", "--each-source").err


@pytest.mark.parametrize(
    ("flag", "met", "missed"),
    [("--max-byte-fallback", 0.5, 0.49), ("--min-bytes-per-token", 1.5, 1.51)],
)
def test_a_limit_may_be_met_but_not_passed(cli, tmp_path, flag, met, missed):
    write(tmp_path, {"text": "éabab"})  # two halves of é, ab, ab: 6 bytes
    assert cli("audit", "pieces.json", "text", flag, met).status == 0
    failed = cli("audit", "pieces.json", "text", flag, missed)
    assert (failed.status, "failed: byte" in failed.err) == (1, True)
    for bad in ("nan", -1):
        assert "Give a" in cli("audit", "pieces.json", "text", flag, bad).err


def test_diff_of_foreign_tokenizers(cli):
    words("c", "ab", "e").save("new.json")
    assert cli("diff", "words.json", "new.json", "--id-map", "ids.parquet").status == 0
    result = cli("diff", "words.json", "new.json", "--exit-code", "--json")
    assert (result.status, result.json["error"]["kind"]) == (1, "gate")
    changes = [[row["text"] for row in result.json[name]] for name in ("added", "removed", "moved")]
    assert changes == [["e"], ["d"], ["c", "ab"]]
    before = os.path.getsize("new.json")
    assert cli("diff", "words.json", "new.json", "--id-map", "new.json").status == 1
    assert os.path.getsize("new.json") == before


def test_exit_code_sees_rules_but_not_layout(cli, tmp_path):
    document = json.loads((tmp_path / "pieces.json").read_text("utf-8"))
    document["model"]["merges"] = ["a b", "Ġ ab"]  # as older files have them
    write(tmp_path, {"same.json": json.dumps(document)})
    assert cli("diff", "pieces.json", "same.json", "--exit-code").status == 0
    lower = pieces()
    lower.normalizer = normalizers.Lowercase()
    for other, rule in ((lower, "normalizer"), (pieces([("a", "b")]), "merges")):
        assert list(vf.diff("pieces.json", other).settings) == [rule]
        assert vf.diff("pieces.json", other).failures


def test_exit_code_passes_new_counts_of_the_same_ids(cli):
    for name, text in (("old", "a a b"), ("more", "a a a b"), ("turned", "a b b")):
        vf.build(iter([text]), drop_kind="space", out=name)
    assert [cli("diff", "old", new, "--exit-code").status for new in ("more", "turned")] == [0, 1]


def test_a_result_is_the_same_as_its_own_tokenizer_file(cli, tmp_path):
    assert cli("bpe", CORPUS, "--max-size", 300, "--out", "ours").status == 0
    write(tmp_path, {"copy.json": (tmp_path / "ours/tokenizer.json").read_bytes()})
    result = cli("diff", "ours", "copy.json", "--exit-code", "--json")
    assert (result.status, result.err, result.json["same_vocabulary"]) == (0, "", True)


def test_explain_a_foreign_tokenizer(cli):
    for asked in (["\\sab"], ["Ġab"], ["--id", 257]):
        facts = cli("explain", "pieces.json", *asked, "--json").json
        assert (facts["id"], facts["merge"], facts["parts"]) == (257, 2, ["Ġ", "ab"])
    assert vf.explain(pieces(), "ab abc").facts["pieces"] == ["ab", "Ġab", "c"]
    assert "the merges 1 and 2" in cli("explain", "pieces.json", " ab", "ab").out
    assert vf.explain("words.json", id=0).facts["role"] == "unk"
    assert "no ID 258" in cli("explain", "pieces.json", "--id", 258).err
    assert "not an entry" in cli("explain", "pieces.json", "ab", "abc").err
    unigram = Tokenizer(models.Unigram([("?", 0.0), ("a", -1.5)], 0))
    assert vf.explain(unigram, "a").facts["score"] == -1.5


@pytest.mark.parametrize("key", ["on", "sources"])
def test_a_whole_comparison_in_a_config_file(cli, tmp_path, key):
    job = f'tokenizers = ["../words.json"]\n{key} = ["../eng.txt", "../deu.txt"]\nparallel = true'
    job += '\nbaseline = "../eng.txt"'
    write(tmp_path, {"jobs/job.toml": job})
    rows = cli("compare", "--config", "jobs/job.toml", "--json").json["rows"]
    assert [row["cost"] for row in rows] == [1, 2]


def test_a_failed_gate_is_told_even_when_quiet(cli):
    result = cli("audit", "words.json", "tha.txt", "--max-unknown", 0, "--quiet")
    assert (result.status, result.out, result.err[:20]) == (1, "", "failed: unknown_rate")
