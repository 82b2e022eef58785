import subprocess
import sys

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
