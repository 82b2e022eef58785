import subprocess
import sys
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vocabframe as vf


def cut(text, **options):
    return vf.token_records(iter([text]), scanner="unicode", **options)["text"].to_list()


@pytest.mark.parametrize(
    "expected",
    [
        "東京|大学|で|コンピューター|を|使う|。",
        "我们|喜欢|音乐",
        "ภาษา|ไทย|ง่าย",
        "ພາສາ|ລາວ",
        "ខ្ញុំ|ស្រលាញ់|អ្នក",
        "ရေ|နှင့်|ဆီ",
        "co\xadoperate|,| |don't| |3.14",
        "1️⃣|#️⃣|🇩🇪|🇫🇷|👨‍👩‍👧|🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "a| | |b|\u3000|\u3000|\n|\n|\t| |\u0301|c",
    ],
)
def test_words_are_cut_as_a_reader_would(expected):
    assert cut(expected.replace("|", "")) == expected.split("|")


def test_a_word_is_cut_alike_whatever_the_process_has_seen_before():
    script = (
        "import vocabframe as vf\n"
        "for text in ('ーあア', '漢字', 'ーあア'):\n"
        "    print(ascii(vf.token_records(iter([text]), scanner='unicode')['text'].to_list()))"
    )
    first, _, again = subprocess.check_output([sys.executable, "-c", script]).splitlines()
    assert first == again


@given(st.text("ーアあ漢字ไทย゛a1.'\u200d\xad👍\x00\x1c\x85\u2028\ufeff\u0301 \n"))
def test_tokens_join_up_to_the_text_and_blanks_stand_alone(text):
    tokens = pl.Series(cut(text, normalize="none"), dtype=pl.String)
    assert "".join(tokens) == text
    assert not tokens.str.contains(r"(?s)\s.|.\s").any()


def test_a_build_counts_those_words_and_names_icu(tmp_path, any_block):
    import icu4py

    text = "東京大学 東京\u3000co\xadop 1️⃣ 3.14\r\nภาษาไทย"
    (tmp_path / "a.txt").write_bytes(text.encode())
    vocabulary = vf.build(tmp_path / "a.txt", scanner="unicode", out=tmp_path / "out")
    assert dict(vocabulary.counts.frame.select("text", "count").iter_rows()) == Counter(cut(text))
    assert vocabulary.header["config"]["icu"] == icu4py.icu_version
    assert vf.Tokenizer(vocabulary).tokenize(text) == cut(text)
    assert vf.audit(vocabulary, tmp_path / "a.txt").unknown_tokens == 0
    assert vf.verify(tmp_path / "out", tmp_path / "a.txt").ok


def test_another_icu_opens_a_vocabulary_but_does_not_scan_for_it(tmp_path, monkeypatch):
    vf.build(iter(["東京"]), scanner="unicode", out=tmp_path)
    monkeypatch.setattr("icu4py.icu_version", "1.0", raising=False)
    assert "東京" in vf.load(tmp_path) and vf.verify(tmp_path).ok
    with pytest.raises(vf.ConfigError, match=r"has ICU 1\.0"):
        vf.Tokenizer(tmp_path).encode("東京")
    monkeypatch.setitem(sys.modules, "icu4py", None)
    assert "東京" in vf.build(counts=tmp_path)
    with pytest.raises(vf.MissingExtraError, match=r"\[unicode\]"):
        vf.build(iter(["東京"]), scanner="unicode")
