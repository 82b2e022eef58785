"""Reads the tokenizer in a GGUF file, as llama.cpp runs it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Place
from vocabframe.formats import splits
from vocabframe.formats.base import Configured, chat_setting
from vocabframe.formats.gguf.file import Header, Values, read_header, typed
from vocabframe.formats.pieces import MARK, WHOLE, Kind, Pieces
from vocabframe.formats.sample import warn_of_difference
from vocabframe.formats.transformers import bert_like
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.checkpoint import Checkpoint
from vocabframe.tokenizer.entries import AddedToken, Json
from vocabframe.tokenizer.limits import MOST_WORD_LENGTH
from vocabframe.tokenizer.roles import SETTINGS

PREFIX, TEMPLATE = "tokenizer.ggml.", "tokenizer.chat_template"
LLAMA = "llama.cpp"
ROLES = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}
ROLES["sep"] = "seperator"  # so the format spells it
# By tokenizer.ggml.model: an architecture that has it, and what llama.cpp takes where keys lack.
_MODELS: Mapping[str, tuple[str, Json]] = {
    "gpt2": ("llama", {}),
    "llama": ("llama", {"unk": 0, "bos": 1, "eos": 2, "add_bos": True}),
    "t5": ("t5", {"pad": 0, "eos": 1, "unk": 2, "add_eos": True}),
    "bert": ("bert", {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103}),
}
MARKED_TEXT = "text with combining marks or Hangul, which it normalizes otherwise than BERT"
# llama.cpp makes a control token of an ordinary one that is spelled so: always, or else if the file
# names no token for that role.
_CONTROLS = {
    "always": "</s> <eos> [EOS] <EOT> _<EOT> [EOT] <|end|> <|endoftext|> <|end_of_text|> "
    "<|eot_id|> <|eom_id|> <|im_end|> <|return|> <|call|> <|calls|> <|flush|> <end_of_turn> "
    "<turn|> <end_of_utterance> <|tool_response> <｜end▁of▁sentence｜>",
    "fim_pre prefix": "<PRE> ▁<PRE> <|fim_prefix|> <fim-prefix> <fim_prefix>",
    "fim_suf suffix": "<SUF> ▁<SUF> <|fim_suffix|> <fim-suffix> <fim_suffix>",
    "fim_mid middle": "<MID> ▁<MID> <|fim_middle|> <fim-middle> <fim_middle>",
    "fim_pad": "<PAD> [PAD] <|fim_pad|> <fim-pad> <fim_pad>",
    "fim_rep": "<REPO> <reponame> <|fim_repo|> <|repo_name|> <fim-repo>",
    "fim_sep": "<|file_sep|>",
}


def read(checkpoint: Checkpoint) -> Configured:
    found = tokenizer_in(read_header(checkpoint.tokenizer_file), checkpoint.tokenizer_file)
    if found.spec.model_type == "WordPiece":
        warn_of_difference(LLAMA, MARKED_TEXT)
    return Configured(found.spec, {**found.settings, **checkpoint.json(SETTINGS)})


def alone(values: Values) -> bytes:
    """A file with these keys and no tensors."""
    architecture = _MODELS[values[PREFIX + "model"].data][0]
    return Header({"general.architecture": typed(architecture), **values}).packed()


def matched_whole(header: Header) -> dict[int, AddedToken]:
    """The tokens that llama.cpp looks for in a text, by their types and by rules of its own."""
    texts, name = header.get(PREFIX + "tokens"), str(header.get("general.name")).lower()
    controls = {
        text
        for roles, spellings in _CONTROLS.items()
        if not any(f"{PREFIX}{role}_token_id" in header.values for role in roles.split())
        for text in spellings.split()
    }
    is_phi3, tokens = "phi-3" in name or "phi3" in name, {}
    for id, (text, kind) in enumerate(zip(texts, kinds_in(header), strict=True)):
        if kind in WHOLE or text in controls:
            lstrip = text == "[MASK]" and "modern-bert" in name
            rstrip = is_phi3 and text not in ("<unk>", "<s>", "<|endoftext|>")
            special = kind != Kind.USER_DEFINED or text in controls
            tokens[id] = AddedToken(id, text, lstrip=lstrip, rstrip=rstrip, special=special)
    return tokens


def kinds_in(header: Header) -> list[int]:
    return header.get(PREFIX + "token_type") or [Kind.NORMAL] * len(header.get(PREFIX + "tokens"))


def tokenizer_in(header: Header, path: Path) -> Configured:
    def get(name: str, default: Any = None) -> Any:
        return header.get(PREFIX + name, default)

    def refuse(what: str) -> ConfigError:
        return ConfigError(
            f"{Place(path)} has {what}. Name the tokenizer.json of the model that it was made from."
        )

    model, name, texts = get("model"), get("pre", "default"), get("tokens")
    if not texts or model not in _MODELS:
        raise refuse(f"no tokenizer of a kind that is read (its kind is {model})")
    pre = next((pre for pre in splits.PRES if name in pre.names.split()), None)
    if model == "gpt2" and pre is None:
        raise refuse(f"the pre-tokenizer {name}, whose IDs in llama.cpp we cannot reproduce")
    kinds, whole = list(kinds_in(header)), matched_whole(header)
    "".join(texts).encode()  # which fails on what was not UTF-8
    if not len(texts) == len(set(texts)) == len(kinds):
        raise ValueError("a token stands twice, or has no type")
    for id in whole:
        kinds[id] = kinds[id] if kinds[id] in WHOLE else Kind.CONTROL
    if model == "bert":
        rows = zip(texts, kinds, strict=True)
        texts = [_from_marked(text) if kind == Kind.NORMAL else text for text, kind in rows]
    usual = _MODELS[model][1] | ({"add_bos": True} if pre and pre.ignore_merges else {})
    ids = {role: get(f"{key}_token_id", usual.get(role, -1)) for role, key in ROLES.items()}
    roles = {role: texts[id] for role, id in ids.items() if 0 <= id < len(texts)}
    opening, closing = (
        [roles[role]]
        if role in roles and get(f"add_{role}_token", usual.get(f"add_{role}"))
        else []
        for role in ("bos", "eos")
    )
    added = list(whole.values())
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
        roles["cls"] = roles.pop("bos")
        frame = [roles["cls"]], [roles["sep"]]
        rules = building.wordpiece(vocab, roles["unk"], MOST_WORD_LENGTH)  # llama.cpp has no limit
        spec = bert_like(rules, added, frame, steps.bert_normalizer(lowercase=True))
    else:
        is_bpe = model == "llama"
        pieces = Pieces(
            texts,
            get("scores") or [0.0] * len(texts),
            kinds,
            is_bpe,
            b"" if is_bpe else bytes(byte % 256 for byte in get("precompiled_charsmap", ())),
            adds_space=bool(get("add_space_prefix", is_bpe) or get("remove_extra_whitespaces")),
            tidies_spaces=not is_bpe and bool(get("remove_extra_whitespaces")),
        )
        spec = pieces.tokenizer(opening, closing, added, restarts=True)
        made = set(spec.model.merge_ids[:, 2].tolist())
        if len(made) > 1 and len({pieces.scores[id] for id in made}) == 1:
            raise refuse("one score for all tokens, so that its order of merges is lost")
    # To name an ordinary token would make it a special one.
    settings = {f"{role}_token": text for role, text in roles.items() if vocab[text] in whole}
    templates = {name: header.get(f"{TEMPLATE}.{name}") for name in header.get(f"{TEMPLATE}s", [])}
    return Configured(spec, settings | chat_setting({"default": header.get(TEMPLATE)} | templates))


def _from_marked(text: str) -> str:
    """llama.cpp marks the start of a word, where WordPiece marks the rest."""
    if text.startswith(MARK) and text[1:]:
        return text[1:]
    return text if re.fullmatch(r"\[\w+\]", text) else f"##{text}"
