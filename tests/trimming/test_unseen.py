"""What a trim costs on text beyond its corpus, and what it keeps for such text."""

import json

import pytest
from support import write
from tokenizers import models, pre_tokenizers
from trimming.tiny import bpe, folder_of, numbered, spec_of, words

import vocabframe as vf
from vocabframe.tokenizer.comparing import BrokenWord, HeldOut


def stored(tmp_path, spec):
    return write(tmp_path, {"tokenizer.json": spec.text}) / "tokenizer.json"


def filled(spec, corpus, size):
    counts = {spec.token_to_id[token]: count for token, count in corpus.items()}
    selection = vf.select_tokens(spec, counts, vf.SelectionConfig(max_vocab_size=size, fill=True))
    return [spec.id_to_token[i] for i, why in selection.provenance.items() if why == {"fill"}]


def test_held_out_text_is_measured(tmp_path):
    spec = bpe(["<unk>", *"abcz"], "a+b ab+c b+c", unk_token="<unk>")
    held = ["ab abc", "ab", "abc bc abc z", ""]
    result = vf.trim(stored(tmp_path, spec), iter(["ab c"]), alphabet=False, held_out=iter(held))
    broken = (
        BrokenWord(" abc", 2, ("abc",), ("ab", "c")),
        BrokenWord(" bc", 1, ("bc",), ("b", "c")),
        BrokenWord(" z", 1, ("z",), ("<unk>",)),
        BrokenWord("abc", 1, ("abc",), ("ab", "c")),
    )
    assert result.held_out == HeldOut(20, 4, 2, 7, 11, 4 / 7, 1, broken)
    assert result.verification.changed_documents == 0 and result.estimate is None


def test_held_out_counts_are_weighed_and_an_overlap_is_told(tmp_path):
    old = stored(tmp_path, words("a", "b"))
    write(tmp_path, {"fit.csv": "text,n\na,1\n", "held.csv": "text,n\na,2\nb,5\n"})
    fit, held = tmp_path / "fit.csv", tmp_path / "held.csv"
    cost = vf.trim(old, fit, alphabet=False, held_out=held, count_field="n").held_out
    assert (cost.documents, cost.changed_documents, cost.new_unknowns) == (7, 5, 5)
    with pytest.warns(vf.VocabframeWarning, match="fit.csv is held out, but is in the corpus"):
        vf.trim(old, fit, held_out=[fit, held], count_field="n")
    with pytest.raises(vf.CorpusError, match="no tokens"):
        vf.trim(old, keep_text="a", held_out=iter([" "]))


def test_held_out_has_a_row_for_each_source_and_names_the_new_unks(cli, tmp_path):
    pieces = [("<unk>", 0), *((piece, -1) for piece in ("▁", "a", "b", "£", "Ď", "▁ab"))]
    old = stored(tmp_path, spec_of(models.Unigram(pieces, 0), pre_tokenizers.Metaspace()))
    write(tmp_path, {"fit.txt": "ba", "held/1.txt": "ab £ ☃\nba\n£ Ďa\n", "held/2.txt": "ba\n"})
    command = ("trim", old, "fit.txt", "--per-line", "--held-out", "held", "--no-alphabet")
    held = cli(*command, "--json").json["held_out"]
    names = ("documents", "changed_documents", "tokens_before", "tokens_after", "new_unknowns")
    assert [[row[name] for name in names] for row in held["rows"]] == [
        [3, 2, 13, 15, 3],
        [1, 0, 3, 3, 0],
    ]
    assert [row["source"][-5:] for row in held["rows"]] == ["1.txt", "2.txt"]
    assert [held[name] for name in names] == [4, 2, 16, 18, 3]
    compared = cli("compare", old, "output", "--on", "held", "--per-line", "--json").json["rows"]
    assert [row["tokens"] for row in compared] == [16, 18]
    assert held["unknown_texts"] == [{"text": "£", "count": 2}, {"text": "Ď", "count": 1}]
    assert {word["text"]: word["pieces"] for word in held["broken_words"]}["ab"] == [" ", "a", "b"]
    lines = [line.split() for line in cli(*command).out.splitlines()]
    assert ["held/1.txt", "3", "2", "+15.38%", "3"] in lines and ["2", '"£"'] in lines
    assert ["1", '"ab":', r'"\s"', '"a"', '"b"'] in lines


def test_a_held_out_document_in_many_parts_changes_once(tmp_path):
    write(tmp_path, {"long.txt": ("a" + " " * 99) * 60_000 + "b", "both.txt": "b a " * 1_500_000})
    held = [tmp_path / "long.txt", tmp_path / "both.txt"]
    old = stored(tmp_path, words("a", "b"))
    cost = vf.trim(old, iter(["a"]), alphabet=False, held_out=held).held_out
    assert (cost.documents, cost.changed_documents, cost.new_unknowns) == (2, 2, 1_500_001)


def test_a_new_term_with_a_space_is_found_in_held_out_text(tmp_path):
    held = iter(["a b a", "b a"])
    cost = vf.grow(stored(tmp_path, words("a", "b")), add_token="a b", held_out=held).held_out
    assert (cost.tokens_before, cost.tokens_after, cost.changed_documents) == (5, 4, 1)


def test_a_piece_of_a_character_is_shown_as_its_bytes(tmp_path):
    cost = vf.trim(folder_of(tmp_path), keep_token="a", held_out=iter([" мир"])).held_out
    assert cost.broken_words[0].pieces == (" ", *(f"<0x{byte:X}>" for byte in "мир".encode()))


def test_without_it_there_is_an_estimate(cli, tmp_path):
    write(tmp_path, {"a.txt": "a a a a a b b c d e"})
    command = (
        "trim",
        stored(tmp_path, words(*"abcdef")),
        "a.txt",
        "--keep-token",
        "e",
        "--no-alphabet",
    )
    assert cli(*command, "--json").json["estimate"] == {"seen_once": 2, "broken_share": 0.2}
    assert "Estimate for new text of this kind: 20.00%" in cli(*command).out
    assert cli(*command, "--top-k", 1, "--json").json["estimate"]["broken_share"] == 0.4


def test_fill_takes_the_corpuss_scripts_first():
    spec = words("[unused0]", "мир", "cat", "12", "кот", "the", "猫")
    assert filled(spec, {"the": 1}, 4) == ["cat", "12"]
    assert filled(spec, {"the": 1, "кот": 500}, 5) == ["мир", "12"]
    assert filled(spec, {"the": 1}, 7) == ["мир", "cat", "12", "кот", "猫"]
    assert filled(spec, {"the": 1}, 2) == []
    with pytest.raises(vf.ConfigError, match="Pass max_size="):
        vf.SelectionConfig(fill=True)


def test_fill_takes_single_characters_first_unless_bytes_spell_them():
    pieces = ["<unk>", "a", "long", "words", "ж", "Ď", "£", "<0x41>"]
    scored = [(piece, -place) for place, piece in enumerate(pieces)]
    assert filled(spec_of(models.Unigram(scored, 0)), {"a": 1}, 5) == ["long", "Ď", "£"]
    with_bytes = spec_of(models.Unigram(scored, 0, byte_fallback=True))
    assert filled(with_bytes, {"a": 1}, 5) == ["long", "words"]


def test_fill_goes_by_score_and_brings_the_parts():
    pieces = [("<unk>", 0), ("a", -1), ("b", -9), ("c", -2), ("d", -3)]
    assert filled(spec_of(models.Unigram(pieces, 0)), {"a": 1}, 4) == ["c", "d"]
    merges = [("a", "b"), ("b", "a"), ("ab", "ab")]
    spec = spec_of(models.BPE(numbered(["abab", "ba", "a", "b", "ab"]), merges))
    assert filled(spec, {"a": 1}, 4) == ["abab", "b", "ab"]
    assert filled(spec, {"a": 1}, 3) == ["ba", "b"]


@pytest.mark.parametrize(
    "files",
    [
        {"config": {"task_specific_params": {"any": {"prefix": " walking train "}}}},
        {"config_sentence_transformers": {"prompts": {"query": " walking train ", "other": ""}}},
    ],
)
def test_a_checkpoints_prompts_keep_their_tokens(tmp_path, files):
    result = vf.trim(folder_of(tmp_path, **files), keep_token="a", chat_template=False)
    reasons = dict(result.frame["text", "reasons"].rows())
    assert reasons["Ġwalking"] == reasons["Ġtrain"] == ["prompt"]


def test_a_dated_template_keeps_every_day(tmp_path):
    pytest.importorskip("jinja2")
    dates = [*(f"{day:02}" for day in range(1, 32)), "Feb", "Dec", "Sunday", "2031", "02/29"]
    template = "{{ strftime_now('%d %b %Y %A %m/%d') }}"
    stored(tmp_path, words(*dates, "32"))
    write(tmp_path, {"tokenizer_config.json": json.dumps({"chat_template": template})})
    assert vf.trim(tmp_path).frame["text"].to_list() == ["<unk>", *dates]
