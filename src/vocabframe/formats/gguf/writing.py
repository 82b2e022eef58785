"""A tokenizer as the keys of a GGUF file, which llama.cpp tries before they are written."""

import os
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from vocabframe.errors import ArtifactError, Flag, Place, notify
from vocabframe.formats import ranks, sample, splits
from vocabframe.formats.base import Configured, UnfitError, Written, in_order, templates_in
from vocabframe.formats.gguf import reading
from vocabframe.formats.gguf.file import Header, Values, typed
from vocabframe.formats.gguf.reading import LLAMA, PREFIX, ROLES, TEMPLATE, alone
from vocabframe.formats.pieces import MARK, WHOLE, Kind, Pieces, kinds_of
from vocabframe.formats.sample import Consumer, Difference
from vocabframe.settings import given
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.entries import Json
from vocabframe.tokenizer.roles import frame_of
from vocabframe.tokenizer.spec import TokenizerSpec

_TOKEN = re.compile(rb"(?:\A|'\n) {0,5}(\d+) -> '")  # llama-tokenize prints: 262 -> ' the'


def write(source: Configured) -> Written:
    values = tokenizer_values(source)
    return Written(alone(values), check(source, values, values))


def tokenizer_values(source: Configured, pre: str | None = None) -> Values:
    """`pre` names the pre-tokenizer if we know no name for it."""
    spec = source.spec
    usual = {"pre": "default", "tokens": in_order(spec, LLAMA), "token_type": kinds_of(spec)}
    if spec.model_type == "BPE" and spec.byte_level:
        own = _byte_level(spec, pre)
    else:
        own = _wordpiece(spec) if spec.model_type == "WordPiece" else _pieces(source)
    values = {PREFIX + key: value for key, value in (usual | own | _roles(source)).items()}
    templates = dict(templates_in(source.settings))
    if default := templates.pop("default", None):
        values[TEMPLATE] = default
    values |= {f"{TEMPLATE}.{name}": text for name, text in templates.items()}
    values |= {f"{TEMPLATE}s": list(templates)} if templates else {}
    return {key: typed(value) for key, value in values.items()}


def _byte_level(spec: TokenizerSpec, name: str | None) -> Json:
    patterns = spec.pipeline.byte_patterns
    alike = [pre for pre in splits.PRES if pre.patterns == patterns]
    found = [pre for pre in alike if pre.ignore_merges == spec.model.ignore_merges]
    if alike and not found and not ranks.unreached(spec):  # then it makes no difference
        found = alike
    if spec.has_superwords and (not found or splits.crosses_phrases(patterns, spec.model.merges)):
        found, name = [], None  # llama.cpp cuts superwords in one way only
    if not found and name is None:
        raise UnfitError(
            "llama.cpp cuts text only in ways that it has a name for, and none is known to match "
            f"this pre-tokenizer. These do: {', '.join(pre.name for pre in splits.PRES)}. To learn "
            f"a tokenizer for llama.cpp, leave out {Flag('split')} and {Flag('digits')}."
        )
    splits.check_byte_level(spec, LLAMA)
    merges = list(map(" ".join, spec.model.merges))
    return {"model": "gpt2", "pre": found[0].name if found else name, "merges": merges}


def _wordpiece(spec: TokenizerSpec) -> Json:
    uncased = [[steps.bert_normalizer(lowercase=True, strip_accents=s)] for s in (None, True)]
    is_bert = spec.pipeline.pre_tokenizers == [steps.BERT_WORDS] and spec.prefix == "##"
    if not is_bert or spec.pipeline.normalizers not in uncased:
        raise UnfitError(
            "llama.cpp runs a WordPiece as uncased BERT does, and this one is cased, keeps accents "
            f"or has another pipeline. Learn one with {Flag('lowercase', True)} and "
            f"{Flag('strip_accents', True)}."
        )
    texts = [
        text if id in spec.added_ids else text[2:] if text[:2] == "##" and text[2:] else MARK + text
        for id, text in spec.id_to_token.items()
    ]
    if len(set(texts)) < len(texts):
        raise UnfitError(f"llama.cpp marks a word's start with {MARK}, and so confuses two tokens.")
    return {"model": "bert", "tokens": texts}


def _pieces(source: Configured) -> Json:
    spec, pieces = source.spec, Pieces.of(source, LLAMA)
    if pieces.is_bpe != (Kind.BYTE in pieces.kinds):
        raise UnfitError(
            "llama.cpp falls back on bytes in every BPE and in no Unigram, and this "
            f"{spec.model_type} {'has none' if pieces.is_bpe else 'needs them'}."
        )
    if pieces.is_bpe and (pieces.charsmap or pieces.tidies_spaces):
        raise UnfitError("This BPE normalizes text or its spaces, and llama.cpp's does not.")
    # llama.cpp looks for a user's symbols before it marks spaces, and prints them as they stand.
    texts, kinds = list(pieces.texts), list(pieces.kinds)
    for token in spec.added:
        if token.normalized:
            texts[token.id] = token.content.replace(MARK, " ")
        elif MARK in token.content and not token.special and token.content in spec.model.vocab:
            kinds[token.id] = Kind.NORMAL  # Gemma's runs of spaces, which only merges reach
    return {
        "model": "llama" if pieces.is_bpe else "t5",
        "tokens": texts,
        "token_type": kinds,
        "scores": pieces.scores,
        "add_space_prefix": pieces.adds_space,
        "remove_extra_whitespaces": pieces.tidies_spaces,
        **given({"precompiled_charsmap": pieces.charsmap or None}),
    }


def _roles(source: Configured) -> Json:
    spec = source.spec
    opening, closing = frame_of(spec)
    if opening[1:] or closing[1:]:
        raise UnfitError("llama.cpp puts at most one token before a text, and one after it.")
    ids = {role: source.role(role) for role in ROLES}
    ids |= given({"bos": next(iter(opening), None), "eos": next(iter(closing), None)})
    ids |= given({"unk": spec.unk_id, "sep": ids["eos"] if spec.prefix else None})
    if spec.byte_level:  # or else llama.cpp takes ID 11 for both
        either = next((ids[role] for role in ("eos", "bos") if ids[role] is not None), None)
        ids |= {role: either for role in ("bos", "eos") if ids[role] is None}
    values = {f"{ROLES[role]}_token_id": id for role, id in given(ids).items()}
    return values | {"add_bos_token": bool(opening), "add_eos_token": bool(closing)}


def check(source: Configured, own: Values, final: Values) -> Json:
    """Gives the facts of the export. `own` has our keys, and `final` the file's."""
    spec, known = source.spec, list(_known_differences(source, own, final))
    # Each run loads the tokenizer, so the samples go as one text, and one tries blanks at the ends.
    texts = ["\n".join(sample.sample(spec)).strip(), "  two blanks first and last  "]
    if (program := shutil.which("llama-tokenize")) is None:
        if PREFIX + "scores" in own:  # its pipeline was found by trying, so read it back
            encode = reading.tokenizer_in(Header(final), Path()).spec.encode
            sample.compare(spec, Consumer(LLAMA, encode), sample.without(known, texts))
        for difference in known:
            sample.warn_of_difference(LLAMA, difference.texts)
        notify("unchecked", "the export was not checked, since llama-tokenize is not on the PATH")
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tokenizer.gguf").write_bytes(alone(final))
            sample.check(spec, _running(program, Path(folder)), texts, known)
    facts = {name: final[PREFIX + name].data for name in ("model", "pre")}
    return {"checked_by": program and LLAMA, **facts}


def _known_differences(source: Configured, own: Values, final: Values) -> Iterator[Difference]:
    spec, theirs = source.spec, reading.matched_whole(Header(final))
    # What we mean llama.cpp to match whole, and in which spelling.
    texts, kinds = own[PREFIX + "tokens"].data, own[PREFIX + "token_type"].data
    meant = {id: (texts[id], False, False) for id, kind in enumerate(kinds) if kind in WHOLE}
    meant |= {t.id: (texts[t.id], t.lstrip, t.rstrip) for t in spec.added if t.id in meant}
    found = {id: (t.content, t.lstrip, t.rstrip) for id, t in theirs.items() if id < len(texts)}
    ids = {id for id, _ in meant.items() ^ found.items()}
    ids |= {token.id for token in spec.added if token.single_word}
    yield from sample.differences(source, LLAMA, ids)
    if spec.model_type == "WordPiece":
        yield Difference(reading.MARKED_TEXT, lambda text: "".join(filter(_is_unmarked, text)))
        if (most := spec.model.max_word_length or 0) < len(sample.LONG_WORD):
            words = f"words of more than {most} characters, which it does not take for unknown"
            yield Difference(words, lambda text: re.sub(rf"\w{{{most // 2 + 1}}}", r"\g<0> ", text))
    elif spec.pipeline.marks_only_first and spec.added:
        after = "text that follows an added token, before which it puts a space"
        yield Difference(after, sample.removing(token.content for token in spec.added))


def _is_unmarked(character: str) -> bool:
    return unicodedata.category(character)[0] != "M" and not "가" <= character <= "힣"


def _running(program: str, folder: Path) -> Consumer:
    printed: dict[int, str] = {}

    def encode(text: str) -> list[int]:
        (folder / "text").write_bytes(text.encode())
        files = ["-m", str(folder / "tokenizer.gguf"), "-f", str(folder / "text")]
        words = [program, *files, "--no-bos", "--no-escape"]
        done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines() or ["it says nothing"]
            said = next((line for line in lines if "error" in line.lower()), lines[-1])
            raise ArtifactError(
                f"{Place(program)} fails on this tokenizer: {said.strip()}. Upgrade llama.cpp, "
                "or take it off the PATH to export without the check."
            )
        output = done.stdout.replace(os.linesep.encode(), b"\n").removesuffix(b"'\n")
        parts = _TOKEN.split(output)
        ids, texts = list(map(int, parts[1::2])), (p.decode(errors="replace") for p in parts[2::2])
        printed.update(zip(ids, texts, strict=True))
        return ids

    return Consumer(LLAMA, encode, printed.__getitem__)
