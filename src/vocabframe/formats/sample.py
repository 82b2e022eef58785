"""The texts on which a tokenizer and another program are compared, and the comparison."""

import random
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence

from vocabframe.errors import notify
from vocabframe.formats.base import UnfitError
from vocabframe.show.text import quote, some
from vocabframe.tokenizer.spec import TokenizerSpec

TEXTS = (
    "The miller's daughter didn't pay $1,234.50 in 2019; SHE'LL owe 1234567 \"crowns\" (or so).",
    "Příliš mnoho žáků přišlo pozdě, a učitel řekl: „Zítra v 7.45!“",
    "Die Straßenbahn fährt über die größte Brücke, heißt es – für 3,20 €.",
    "Вчера вечером шёл сильный дождь, и «поезд» опоздал на 15 минут.",
    "कल शाम को बहुत तेज़ बारिश हुई, इसलिए गाड़ी १५ मिनट देर से पहुँची।",
    "เมื่อวานฝนตกหนักมาก รถไฟจึงมาถึงช้ากว่ากำหนด ๑๕ นาที",
    "昨日の夕方は雨がひどく、バスが１５分おくれました。",
    "昨天晚上下了大雨，火车晚点了15分钟。",
    "어제 저녁에 비가 왔다. هطل المطر أمس. Χθες έβρεξε.",
    'int main(void) {\n\tif (a[i] <= 0x1F && !done)\n\t\tputs("no\\n");  // why?\n}\n',
    "def parseHTTP(x):\r\n    return {'k': x ** 2}\r\n\r\n\r\n        # ======= ...\n",
    "Well done 🎉🎉 👩‍👩‍👧 👍🏽 🇨🇿 ❤️!",
    "a  b   c    1     2\t\td \n e\n\n\nf" + " " * 37 + "g\u00a0h\u3000i \u2003 j  ",
    "cafe\u0301 ﬁne Ａ ½ x² ™",
    "  two blanks first",
    "\nline",
    " ",
    "x",
)
_WORDS = 1500  # taken from the whole vocabulary, and as many from its end, where new tokens are
_LIKE_A_MARKER = re.compile(r"<.+>")  # llama.cpp takes some for special tokens by their spelling
_GAPS = ("", "", " ", " ", "  ", "\n", ", ")


def sample(spec: TokenizerSpec, whole: Iterable[str] = ()) -> list[str]:
    """With the tokenizer's own tokens in a seeded order, and with those in `whole` among words."""
    rng, passed = random.Random(0), spec.added_ids | spec.byte_ids | {spec.unk_id}
    ids = [id for id in spec.id_to_token if id not in passed]
    ids = ids[:: len(ids) // _WORDS + 1] + ids[-_WORDS:]
    ids = [id for id in ids if not _LIKE_A_MARKER.fullmatch(spec.id_to_token[id])]
    rng.shuffle(ids)
    words = [text + rng.choice(_GAPS) for id in ids if _is_plain(text := spec.decoded[id] or "")]
    lines = ("".join(words[at : at + 20]) for at in range(0, len(words), 20))
    marked = (f"so{text}it {text} is{text}{text}." for text in list(whole)[-_WORDS:])
    return [*TEXTS, *(f"a{line}" for line in lines if _is_plain(line)), *marked]


def _is_plain(text: str) -> bool:
    """Not one on which versions of Unicode, or ways to apply a normal form, may differ."""
    is_known = all(c in "\t\n\r" or unicodedata.category(c)[0] != "C" for c in text)
    return is_known and "▁" not in text and unicodedata.is_normalized("NFKC", text)


def plain_added(spec: TokenizerSpec, consumer: str, ids: Container[int]) -> list[str]:
    """Those of these added tokens that are matched just as they are spelled. It tells of others."""
    tokens = [token for token in spec.added if token.id in ids]
    odd = [token.content for token in tokens if token.lstrip or token.rstrip or token.single_word]
    if odd:
        warn_of_difference(
            consumer, f"text with {some([*map(quote, odd)])}, whose neighbours it ignores"
        )
    return [token.content for token in tokens if token.content not in odd]


def warn_of_difference(consumer: str, texts: str) -> None:
    notify("differs", f"{consumer} may give other IDs for {texts}")


def compare(
    spec: TokenizerSpec, texts: Iterable[str], encode: Callable[[str], Sequence[int]], consumer: str
) -> None:
    """Unigram may order pieces otherwise, as in `--` `-`: the sums tie, and rounding decides."""
    for text in texts:
        ours, theirs = spec.encode(text), list(encode(text))
        if ours == theirs or (spec.model_type == "Unigram" and _tie(spec, ours, theirs)):
            continue
        pairs = enumerate(zip(ours, theirs, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
        ours_shown, theirs_shown = (
            " ".join(quote(spec.id_to_token.get(id, "?")) for id in ids[max(at - 1, 0) : at + 4])
            for ids in (ours, theirs)
        )
        raise UnfitError(
            f"{consumer} gives other IDs for a sample of text: {theirs_shown or 'nothing'} in "
            f"place of {ours_shown or 'nothing'}."
        )


def _tie(spec: TokenizerSpec, ours: list[int], theirs: list[int]) -> bool:
    """Whether the two spell the same, and are as likely within the precision of 32 bits."""
    scores = spec.model.scores
    spelled = ["".join(spec.id_to_token.get(id, "?") for id in ids) for ids in (ours, theirs)]
    sums = [sum(scores[id] for id in ids if id < len(scores)) for ids in (ours, theirs)]
    return spelled[0] == spelled[1] and bool(abs(sums[0] - sums[1]) < 1e-3)
