"""What a reader gives and a writer takes, and the parts from which readers build a tokenizer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vocabframe.errors import ArtifactError, ConfigError, Place
from vocabframe.formats.locating import added_token
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.roles import spelling
from vocabframe.tokenizer.spec import TokenizerSpec

Json = dict[str, Any]

BYTE_LEVEL = {
    "type": "ByteLevel",
    **dict.fromkeys(("add_prefix_space", "trim_offsets", "use_regex"), False),
}


@dataclass(frozen=True)
class Read:
    """A file of another format, as tokenizer.json and tokenizer_config.json would have it."""

    document: Json
    settings: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Portable:
    """A tokenizer, with all that its tokenizer_config.json says or leaves to defaults."""

    spec: TokenizerSpec
    settings: Mapping[str, Any]

    def role(self, name: str) -> int | None:
        """The ID of the token that has a role, such as "eos"."""
        return self.spec.token_to_id.get(spelling(self.settings.get(f"{name}_token")))


@dataclass(frozen=True)
class Written:
    content: Content
    checked_by: str | None = None  # the consumer that gave the same IDs, if it is installed
    beside: Json | None = None  # for OUT.json
    facts: Json = field(default_factory=dict)


class UnfitError(ArtifactError):
    """The format cannot give this tokenizer's IDs."""


def damaged(path: Path, kind: str, why: str, line: int | None = None) -> ConfigError:
    verdict = f"{': this' if line else ''} is not a whole {kind}: "
    return ConfigError(f"{Place(path, line)}{verdict}{why}. Fetch it again.")


def in_order(spec: TokenizerSpec, consumer: str) -> list[str]:
    """The tokens, for a format in which a token's place is its ID."""
    if list(spec.id_to_token) != list(range(len(spec.id_to_token))):
        raise UnfitError(f"This tokenizer's IDs have gaps, and {consumer} numbers tokens in a row.")
    return list(spec.id_to_token.values())


def document(
    model: Json,
    added: Iterable[Json],
    opening: Sequence[str] = (),
    closing: Sequence[str] = (),
    named: Sequence[str] = (),
    **stages: Any,
) -> Json:
    """The post-processor lists the tokens in `named` and does not use them, so trims keep them."""
    added = sorted(added, key=lambda token: token["id"])
    vocab = model["vocab"]
    ids = vocab if isinstance(vocab, dict) else {text: id for id, (text, _) in enumerate(vocab)}
    ids = ids | {token["content"]: token["id"] for token in added}

    def framed(name: str, type_id: int, before: Sequence[str]) -> list[Json]:
        items = [("SpecialToken", text) for text in (*before, *closing)]
        items.insert(len(before), ("Sequence", name))
        return [{kind: {"id": id, "type_id": type_id}} for kind, id in items]

    listed = {t: {"id": t, "ids": [ids[t]], "tokens": [t]} for t in (*opening, *closing, *named)}
    template = {
        "type": "TemplateProcessing",
        "single": framed("A", 0, opening),
        "pair": framed("A", 0, opening) + framed("B", 1, () if closing else opening),
        "special_tokens": listed,
    }
    return {
        "version": "1.0",
        "added_tokens": added,
        **dict.fromkeys(("truncation", "padding", "normalizer", "pre_tokenizer", "decoder")),
        "post_processor": template if listed else None,
        **stages,
        "model": model,
    }


def whole_token(id: int, text: str, special: bool = True, **flags: bool) -> Json:
    """An added token."""
    return added_token(id, {"content": text, "special": special, "normalized": False} | flags)


def bpe(vocab: Mapping[str, int], merges: Iterable[Sequence[str]], **more: Any) -> Json:
    return {"type": "BPE", **more, "vocab": dict(vocab), "merges": list(map(list, merges))}


def split(pattern: str, behavior: str = "Isolated") -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def replace(old: str, new: str, kind: str = "String") -> Json:
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def sequence(key: str, steps: Sequence[Json]) -> Json | None:
    """One stage of a pipeline. `key` is "normalizers", "pretokenizers" or "decoders"."""
    return {"type": "Sequence", key: list(steps)} if steps[1:] else next(iter(steps), None)
