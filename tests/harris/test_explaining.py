import pytest

import vocabframe as vf


def reasons(pieces):
    return [(piece["text"], piece["evidence"]) for piece in pieces]


def test_the_chart_marks_the_spikes_and_the_pieces_have_their_ids(textbook):
    explanation = vf.explain(textbook, "unbelievably")
    lines = [" ".join(line.split()) for line in explanation.text.splitlines()]
    assert lines[3:6] == ["u 1 █████", f"un 4 {'█' * 20} ◀ spike", "unb 1 █████"]
    assert "257 believ 4 spike" in lines
    assert [piece["id"] for piece in explanation.facts["pieces"]] == [256, 257, 258, ord("y")]


def test_an_unseen_word_is_cut_by_a_spike_and_by_the_size_limit(textbook):
    facts = vf.explain(textbook, "unzip").facts
    assert [row["variety"] for row in facts["prefixes"]] == [1, 4, 0, 0, 0]
    limit = ["size limit"]
    assert reasons(facts["pieces"]) == [("un", ["spike"]), ("z", limit), ("i", limit), ("p", [])]
    assert reasons(facts["pieces_after_space"])[0] == (" ", ["word boundary"])


def test_an_unseen_form_is_cut_by_its_ending(cli, folder, language):
    stem = language[1][100]  # never seen with "ing"
    first, last = cli("explain", folder, stem + "ing", "--json").json["pieces_after_space"]
    assert (first["text"], last["text"]) == (" " + stem, "ing")
    assert "ending" in first["evidence"]


@pytest.mark.parametrize("text", ["ᚠ", "İz", " ", "12", "don't stop", "\x1b[2J", "a" * 300, "É"])
def test_any_text_can_be_explained(vocabulary, text):
    explanation = vf.explain(vocabulary, text)
    spelled = "".join(piece["bytes"] for piece in explanation.facts["pieces"])
    assert bytes.fromhex(spelled) == text.encode()
    assert "\x1b" not in explanation.text


def test_bos_and_stray_bytes_are_explained_as_entries(vocabulary):
    assert [vf.explain(vocabulary, text).facts["id"] for text in ("<bos>", "<0xE9>")] == [656, 0xE9]
