"""The tokenizer in a GGUF file, as llama.cpp runs it."""

import json
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vocabframe.errors import ArtifactError, ConfigError, Flag, Place, notify
from vocabframe.formats import ranks, splits
from vocabframe.formats.base import Configured, UnfitError, Written, damaged, in_order
from vocabframe.formats.gguf.file import (
    BOOL,
    FLOAT32,
    INT32,
    STRING,
    UINT8,
    UINT32,
    Header,
    Value,
    read_header,
)
from vocabframe.formats.pieces import MARK, Kind, Pieces, kinds_of
from vocabframe.formats.sample import compare, plain_added, sample, warn_of_difference
from vocabframe.formats.transformers import wordpiece
from vocabframe.settings import given
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.checkpoint import Checkpoint
from vocabframe.tokenizer.entries import AddedToken, Json
from vocabframe.tokenizer.roles import frame_of
from vocabframe.tokenizer.spec import TokenizerSpec

Values = dict[str, Value]

PREFIX, TEMPLATE = "tokenizer.ggml.", "tokenizer.chat_template"
_NAME = "llama.cpp"
_ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}
_ROLES["sep"] = "seperator"  # so the format spells it
# By tokenizer.ggml.model: an architecture that has it, and what llama.cpp takes where keys lack.
_MODELS: Mapping[str, tuple[str, Json]] = {
    "gpt2": ("llama", {}),
    "llama": ("llama", {"unk": 0, "bos": 1, "eos": 2, "add_bos": True}),
    "t5": ("t5", {"pad": 0, "eos": 1, "unk": 2, "add_eos": True}),
    "bert": ("bert", {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103}),
}
_MARKED = "text with combining marks or Hangul, which it normalizes otherwise than BERT"


def read(checkpoint: Checkpoint) -> Configured:
    path = checkpoint.tokenizer_file
    header = read_header(path)
    try:
        return _tokenizer(header, path)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise damaged(path, "GGUF file", "the parts of its tokenizer do not fit together") from None


def _tokenizer(header: Header, path: Path) -> Configured:
    def get(name: str, default: Any = None) -> Any:
        return header.get(PREFIX + name, default)

    def refuse(what: str) -> ConfigError:
        return ConfigError(
            f"{Place(path)} has {what}. Name the tokenizer.json of the model that it was made from."
        )

    model, name, texts = get("model"), get("pre", "default"), get("tokens")
    if not texts or model not in _MODELS:
        raise refuse(
            f"a tokenizer of the kind {model}, which is not read" if texts else "no tokens"
        )
    pre = next((pre for pre in splits.PRES if name in pre.names.split()), None)
    if model == "gpt2" and pre is None:
        raise refuse(f"the pre-tokenizer {name}, whose IDs in llama.cpp we cannot reproduce")
    kinds = get("token_type") or [Kind.NORMAL] * len(texts)
    "".join(texts).encode()  # which fails on what was not UTF-8
    if not len(texts) == len(set(texts)) == len(kinds):
        raise ValueError
    if model == "bert":
        rows = zip(texts, kinds, strict=True)
        texts = [_from_marked(text) if kind == Kind.NORMAL else text for text, kind in rows]
    usual = _MODELS[model][1] | ({"add_bos": True} if pre and pre.ignore_merges else {})
    ids = {role: get(f"{key}_token_id", usual.get(role, -1)) for role, key in _ROLES.items()}
    roles = {role: texts[id] for role, id in ids.items() if 0 <= id < len(texts)}
    opening, closing = (
        [roles[role]]
        if role in roles and get(f"add_{role}_token", usual.get(f"add_{role}"))
        else []
        for role in ("bos", "eos")
    )
    markers = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)
    added = [
        AddedToken(id, texts[id], special=kind != Kind.USER_DEFINED)
        for id, kind in enumerate(kinds)
        if kind in markers
    ]
    vocab = {text: id for id, text in enumerate(texts)}
    if model == "gpt2" and pre:
        merges = [merge.split(" ") for merge in get("merges")]
        if splits.crosses_phrases(pre.patterns, merges):
            raise refuse("superwords that run across the end of a line or of a number")
        spec = building.new_tokenizer(
            building.bpe(vocab, merges, ignore_merges=pre.ignore_merges),
            added,
            opening=opening,
            closing=closing,
            pre_tokenizers=splits.pre_tokenizers(pre.patterns),
            decoders=[steps.byte_level()],
        )
    elif model == "bert":
        if not get("normalizer.lowercase", True) or not get("normalizer.strip_accents", True):
            raise refuse("a cased WordPiece, which versions of llama.cpp treat differently")
        warn_of_difference(_NAME, _MARKED)
        roles["cls"] = roles.pop("bos")
        frame = [roles["cls"]], [roles["sep"]]
        spec = wordpiece(vocab, roles["unk"], added, frame, steps.bert_normalizer(lowercase=True))
    else:
        is_bpe = model == "llama"
        pieces = Pieces(
            texts,
            get("scores") or [0.0] * len(texts),
            kinds,
            is_bpe,
            b"" if is_bpe else bytes(byte % 256 for byte in get("precompiled_charsmap", ())),
            adds_space=get("add_space_prefix", is_bpe) or get("remove_extra_whitespaces", False),
            tidies_spaces=not is_bpe and get("remove_extra_whitespaces", False),
        )
        spec = pieces.tokenizer(opening, closing, restarts=True)
    # To name an ordinary token would make it a special one.
    settings = {f"{role}_token": t for role, t in roles.items() if kinds[vocab[t]] in markers}
    return Configured(spec, settings | given({"chat_template": header.get(TEMPLATE)}))


def _from_marked(text: str) -> str:
    """llama.cpp marks the start of a word, where WordPiece marks the rest."""
    if text.startswith(MARK) and text[1:]:
        return text[1:]
    return text if re.fullmatch(r"\[\w+\]", text) else f"##{text}"


def write(source: Configured) -> Written:
    values, checked_by = tokenizer_values(source)
    return Written(_alone(values), checked_by, facts=facts_of(values))


def facts_of(values: Values) -> Json:
    return {name: values[PREFIX + name].data for name in ("model", "pre")}


def tokenizer_values(source: Configured, pre: str | None = None) -> tuple[Values, str | None]:
    """The keys, and who checked them. `pre` is the original's, for a pipeline that we lack."""
    spec = source.spec
    texts = in_order(spec, _NAME)
    whole = plain_added(spec, _NAME, spec.added_ids)
    if spec.model_type == "BPE" and spec.byte_level:
        own, samples = _byte_level(spec, whole, pre)
    elif spec.model_type == "WordPiece":
        own, samples = _wordpiece(spec, whole)
    else:
        own, samples = _pieces(source, whole)
    usual = {
        "pre": Value(STRING, "default"),
        "tokens": Value(STRING, texts),
        "token_type": Value(INT32, kinds_of(spec)),
    }
    values = {PREFIX + key: value for key, value in (usual | own | _roles(source)).items()}
    templates = source.settings.get("chat_template") or []
    if isinstance(templates, str):
        templates = [{"name": "default", "template": templates}]
    if not all(
        isinstance(each, dict) and {"name", "template"} <= each.keys() for each in templates
    ):
        raise ConfigError("chat_template should be a text, or a list of named ones. Mend it first.")
    for each in templates:
        key = TEMPLATE if each["name"] == "default" else f"{TEMPLATE}.{each['name']}"
        values[key] = Value(STRING, each["template"])
    if further := [each["name"] for each in templates if each["name"] != "default"]:
        values[f"{TEMPLATE}s"] = Value(STRING, further)
    return values, _check(spec, values, samples)


def _byte_level(
    spec: TokenizerSpec, whole: list[str], name: str | None
) -> tuple[Values, list[str]]:
    patterns = spec.pipeline.byte_patterns
    alike = [pre for pre in splits.PRES if pre.patterns == patterns]
    found = [pre for pre in alike if pre.ignore_merges == spec.model.ignore_merges]
    if alike and not found and not ranks.unreached(spec):  # then it makes no difference
        found = alike
    if spec.has_superwords and (not found or splits.crosses_phrases(patterns, spec.model.merges)):
        raise UnfitError(
            "llama.cpp groups the digits of superwords in threes from the right, and does not cut "
            "at line ends, which gives this tokenizer other IDs. Learn it without "
            f"{Flag('digits')} and {Flag('split')}."
        )
    if not found and name is None:
        ways = [str(Flag("split", pre.learn_with)) for pre in splits.PRES if pre.learn_with]
        raise UnfitError(
            "llama.cpp cuts text only in ways that it has a name for, and none is known to match "
            f"this pre-tokenizer. These do: {', '.join(pre.name for pre in splits.PRES)}. To learn "
            f"a tokenizer for llama.cpp, pass one of {', '.join(ways)}."
        )
    has_nfc = splits.check_byte_level(spec, _NAME)
    values = {
        "model": Value(STRING, "gpt2"),
        "pre": Value(STRING, found[0].name if found else name),
        "merges": Value(STRING, list(map(" ".join, spec.model.merges))),
    }
    texts = sample(spec, whole)
    return values, [unicodedata.normalize("NFC", text) if has_nfc else text for text in texts]


def _wordpiece(spec: TokenizerSpec, whole: list[str]) -> tuple[Values, list[str]]:
    uncased = [[steps.bert_normalizer(lowercase=True, strip_accents=s)] for s in (None, True)]
    is_bert = spec.pipeline.pre_tokenizers == [steps.BERT_WORDS] and spec.prefix == "##"
    if not is_bert or spec.pipeline.normalizers not in uncased:
        raise UnfitError(
            "llama.cpp runs a WordPiece as uncased BERT does, and this one is cased or has another "
            "pipeline."
        )
    texts = [
        text if id in spec.added_ids else text[2:] if text[:2] == "##" and text[2:] else MARK + text
        for id, text in spec.id_to_token.items()
    ]
    if len(set(texts)) < len(texts):
        raise UnfitError(f"llama.cpp marks a word's start with {MARK}, and so confuses two tokens.")
    warn_of_difference(_NAME, _MARKED)

    def is_plain(character: str) -> bool:
        return unicodedata.category(character)[0] != "M" and not "가" <= character <= "힣"

    samples = [re.sub(r"(\S{50})", r"\1 ", text) for text in sample(spec)]
    samples = ["".join(filter(is_plain, text)) for text in samples] + [" so ".join(whole)]
    return {"model": Value(STRING, "bert"), "tokens": Value(STRING, texts)}, samples


def _pieces(source: Configured, whole: list[str]) -> tuple[Values, list[str]]:
    spec, pieces = source.spec, Pieces.of(source, _NAME)
    if pieces.is_bpe != (Kind.BYTE in pieces.kinds):
        raise UnfitError(
            "llama.cpp falls back on bytes in every BPE and in no Unigram, and this "
            f"{spec.model_type} {'has none' if pieces.is_bpe else 'needs them'}."
        )
    if pieces.is_bpe and (pieces.charsmap or pieces.tidies_spaces):
        raise UnfitError("This BPE normalizes text or its spaces, and llama.cpp's does not.")
    # llama.cpp looks for a user's symbols before it marks spaces.
    marked = {token.content for token in spec.added if token.normalized}
    texts = [text.replace(MARK, " ") if text in marked else text for text in pieces.texts]
    values = {
        "model": Value(STRING, "llama" if pieces.is_bpe else "t5"),
        "tokens": Value(STRING, texts),
        "token_type": Value(INT32, list(pieces.kinds)),
        "scores": Value(FLOAT32, list(pieces.scores)),
        "add_space_prefix": Value(BOOL, pieces.adds_space),
        "remove_extra_whitespaces": Value(BOOL, pieces.tidies_spaces),
    }
    if pieces.charsmap:
        values["precompiled_charsmap"] = Value(UINT8, list(pieces.charsmap))
    if spec.pipeline.marks_only_first:
        warn_of_difference(_NAME, "text that follows an added token, before which it puts a space")
        whole = []
    return values, pieces.sample(spec, whole, _NAME)


def _roles(source: Configured) -> Values:
    spec = source.spec
    opening, closing = frame_of(spec)
    if opening[1:] or closing[1:]:
        raise UnfitError("llama.cpp puts at most one token before a text, and one after it.")
    ids = {role: source.role(role) for role in _ROLES}
    ids |= given({"bos": next(iter(opening), None), "eos": next(iter(closing), None)})
    ids |= given(
        {"unk": spec.unk_id, "sep": ids["eos"] if spec.model_type == "WordPiece" else None}
    )
    if spec.byte_level:  # or else llama.cpp takes ID 11 for both
        either = next((ids[role] for role in ("eos", "bos") if ids[role] is not None), None)
        ids |= {role: either for role in ("bos", "eos") if ids[role] is None}
        if either is None:
            notify("markers", "this tokenizer has no EOS, so llama.cpp takes ID 11 for it")
    values = {f"{_ROLES[role]}_token_id": Value(UINT32, id) for role, id in given(ids).items()}
    ends = {"add_bos_token": bool(opening), "add_eos_token": bool(closing)}
    return values | {key: Value(BOOL, is_added) for key, is_added in ends.items()}


def _alone(values: Values) -> bytes:
    architecture = _MODELS[values[PREFIX + "model"].data][0]
    return Header({"general.architecture": Value(STRING, architecture), **values}).packed()


def _check(spec: TokenizerSpec, values: Values, samples: list[str]) -> str | None:
    """Each run loads the tokenizer, so the samples go as one text, and one tries a blank start."""
    texts = ["\n".join(samples).strip(), *[text for text in samples if text[:1] == " "][:1]]
    if (program := shutil.which("llama-tokenize")) is None:
        if PREFIX + "scores" in values:  # its pipeline was found by trying, so look again
            compare(spec, texts, _tokenizer(Header(values), Path()).spec.encode, _NAME)
        return None
    with tempfile.TemporaryDirectory() as folder:
        model, prompt = Path(folder, "tokenizer.gguf"), Path(folder, "text")
        model.write_bytes(_alone(values))

        def encode(text: str) -> list[int]:
            prompt.write_bytes(text.encode())
            words = [
                program,
                "-m",
                str(model),
                "-f",
                str(prompt),
                "--ids",
                "--no-bos",
                "--no-escape",
            ]
            done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
            if done.returncode == 0 and (ids := re.search(rb"^\[[\d, ]*\]", done.stdout, re.M)):
                return list(json.loads(ids[0]))
            lines = done.stderr.decode(errors="replace").splitlines() or ["it says nothing"]
            said = next((line for line in lines if "error" in line.lower()), lines[-1])
            raise ArtifactError(
                f"{Place(program)} fails on this tokenizer: {said.strip()}. "
                "Upgrade llama.cpp, or take it off the PATH to export without the check."
            )

        compare(spec, texts, encode, _NAME)
    return _NAME
