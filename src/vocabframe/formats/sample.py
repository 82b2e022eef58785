"""The texts on which a tokenizer and another program are compared, and the comparison."""

import random
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from vocabframe.errors import notify
from vocabframe.formats.base import Configured, UnfitError
from vocabframe.show.text import quote, some
from vocabframe.tokenizer.spec import TokenizerSpec

LONG_WORD = "9f86d081884c7d65" * 20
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
    f"sha {LONG_WORD} {'e' * len(LONG_WORD)} <s>x</s>",
    "  two blanks first",
    "\nline",
    " ",
    "x",
)
_WORDS = 1500  # taken from the whole vocabulary, and as many from its end, where new tokens are
_LIKE_A_MARKER = re.compile(r"<.+>|\[.+\]")  # llama.cpp takes some for special tokens
_GAPS = ("", "", " ", " ", "  ", "\n", ", ")


@dataclass(frozen=True)
class Consumer:
    name: str
    encode: Callable[[str], Sequence[int]]
    decode: Callable[[int], str] | None = None  # a token that it has given, as within a text


@dataclass(frozen=True)
class Difference:
    """Texts on which a consumer may depart from the original tokenizer too, whatever we write."""

    texts: str  # in words
    remove: Callable[[str], str]  # gives a text that is not of that kind


def sample(spec: TokenizerSpec) -> list[str]:
    """With the tokenizer's own tokens in a seeded order, and its whole ones among words."""
    rng, passed = random.Random(0), spec.added_ids | spec.byte_ids | {spec.unk_id}
    ids = [id for id in spec.id_to_token if id not in passed]
    lookalikes = [text for id in ids if _LIKE_A_MARKER.fullmatch(text := spec.id_to_token[id])]
    ids = ids[:: len(ids) // _WORDS + 1] + ids[-_WORDS:]
    rng.shuffle(ids)
    words = [text + rng.choice(_GAPS) for id in ids if _is_plain(text := spec.decoded[id] or "")]
    lines = ("".join(words[at : at + 20]) for at in range(0, len(words), 20))
    whole = [spec.id_to_token[id] for id in sorted(spec.added_ids | spec.named_ids.keys())]
    whole = [t if spec.token_to_id[t] in spec.special_ids else t.replace("▁", " ") for t in whole]
    marked = (f"so{t}it {t} is{t}{t}." for t in (*whole[-_WORDS:], *lookalikes[-_WORDS:]))
    replaced = (f"a{t}b" for t in spec.pipeline.replaced() if unicodedata.category(t[0]) != "Co")
    return [*TEXTS, *(f"a{line}" for line in lines if _is_plain(line)), *marked, *replaced]


def _is_plain(text: str) -> bool:
    """Not one on which versions of Unicode, or ways to apply a normal form, may differ."""
    is_known = all(c in "\t\n\r" or unicodedata.category(c)[0] != "C" for c in text)
    return is_known and "▁" not in text and unicodedata.is_normalized("NFKC", text)


def differences(source: Configured, consumer: str, ids: Collection[int]) -> Iterator[Difference]:
    """Those that any consumer has. It finds the tokens with these IDs by other rules than ours."""
    spec, texts = source.spec, [source.spec.id_to_token[id] for id in sorted(ids)]
    if new := [quote(text) for text in texts if text in source.new_tokens]:
        raise UnfitError(
            f"{consumer} would not find the new {some(new)} where this tokenizer does, as within a "
            "word or beside a blank. Leave out such tokens."
        )
    if texts:
        spaced = [text.replace("▁", " ") for text in texts]
        yield Difference(f"text with {some([*map(quote, texts)])}", removing([*texts, *spaced]))
    if spec.byte_level and spec.pipeline.normalizers:  # which can only be NFC
        as_nfc = partial(unicodedata.normalize, "NFC")
        yield Difference("text that is not in NFC, since it does not normalize", as_nfc)
    elif not spec.byte_level and not spec.prefix:  # transformers' Llama 2 departs from its .model
        bare, ends, one, two = ("".join(spec.pretokens(t)) for t in ("a", " a ", "a b", "a  b"))
        if ends != (bare if one == two else f"▁{bare}▁"):
            yield Difference("text that begins or ends with a blank", str.strip)


def with_flags(spec: TokenizerSpec) -> set[int]:
    """The added tokens that take in blanks, or match only whole words."""
    return {token.id for token in spec.added if token.lstrip or token.rstrip or token.single_word}


def any_of(texts: Iterable[str]) -> str:
    """A regex that prefers the longest."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def removing(texts: Iterable[str]) -> Callable[[str], str]:
    return partial(re.compile(any_of(texts)).sub, "·")


def without(known: Iterable[Difference], texts: Iterable[str]) -> list[str]:
    return [reduce(lambda text, each: each.remove(text), known, text) for text in texts]


def warn_of_difference(consumer: str, texts: str) -> None:
    notify("differs", f"{consumer} may give other IDs for {texts}")


def check(
    spec: TokenizerSpec, consumer: Consumer, texts: Sequence[str], known: Sequence[Difference]
) -> None:
    """A known difference gives a notice if it shows. Any other is refused."""
    plain = without(known, texts)
    compare(spec, consumer, plain)
    for difference in known:
        hard = without([other for other in known if other is not difference], texts)
        try:
            compare(spec, consumer, [a for a, b in zip(hard, plain, strict=True) if a != b])
        except UnfitError:
            warn_of_difference(consumer.name, difference.texts)


def compare(spec: TokenizerSpec, consumer: Consumer, texts: Iterable[str]) -> None:
    """Unigram may order pieces otherwise, as in `--` `-`: the sums tie, and rounding decides."""
    seen: set[int] = set()
    for text in texts:
        ours, theirs = spec.encode(text), list(consumer.encode(text))
        seen.update(theirs)
        if ours == theirs or (spec.model_type == "Unigram" and _tie(spec, ours, theirs)):
            continue
        pairs = enumerate(zip(ours, theirs, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
        ours_shown, theirs_shown = (
            " ".join(quote(spec.id_to_token.get(id, "?")) for id in ids[max(at - 1, 0) : at + 4])
            for ids in (ours, theirs)
        )
        raise UnfitError(
            f"{consumer.name} gives other IDs for a sample of text: {theirs_shown or 'nothing'} in "
            f"place of {ours_shown or 'nothing'}."
        )
    if not (consumer.decode and spec.pipeline.decoders):
        return
    # Each token is decoded after another, since a decoder may strip the start of a text.
    decode, first = partial(spec.tokenizer.decode, skip_special_tokens=False), spec.encode("a")
    for id in sorted(seen - spec.special_ids - spec.byte_ids - {spec.unk_id}):
        right = {decode([*first, id]).removeprefix(decode(first))}
        if spec.byte_level and id in spec.added_ids:  # whose decoder takes "é" for a byte
            right.add(spec.id_to_token[id])
        found = consumer.decode(id)
        if spec.prefix:  # WordPiece keeps no spaces
            found, right = found.replace(" ", ""), {text.replace(" ", "") for text in right}
        if found not in right:
            shown = f"{quote(found)}, not {quote(min(right))}"
            raise UnfitError(f"{consumer.name} decodes ID {id} as {shown}.")


def _tie(spec: TokenizerSpec, ours: list[int], theirs: list[int]) -> bool:
    """Whether the two spell the same, and are as likely within the precision of 32 bits."""
    scores = spec.model.scores
    spelled = ["".join(spec.id_to_token.get(id, "?") for id in ids) for ids in (ours, theirs)]
    sums = [sum(scores[id] for id in ids if id < len(scores)) for ids in (ours, theirs)]
    return spelled[0] == spelled[1] and bool(abs(sums[0] - sums[1]) < 1e-3)
