"""The files that state a tokenizer's tokens once more, beside tokenizer.json or in its place.

Some programs read only these, so a tokenizer that is made from another gets them anew.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from vocabframe.errors import ConfigError, MissingExtraError, Place, notify, words_of
from vocabframe.formats import sentencepiece
from vocabframe.formats.base import Configured, UnfitError, in_order
from vocabframe.formats.formats import format_of
from vocabframe.formats.transformers import MERGES, TOKENS, WORDS
from vocabframe.show.text import quote
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.spec import TokenizerSpec

_PATTERNS = ("*.model", WORDS, MERGES)


def siblings_of(spec: TokenizerSpec) -> dict[str, Path]:
    """By the name that each has in a result."""
    if (checkpoint := spec.checkpoint) is None:
        return {}
    try:
        names = checkpoint.find(*_PATTERNS)
    except ConfigError:
        if not (names := checkpoint.present(*_PATTERNS)) and not checkpoint.shortfall:
            what = f"any {WORDS}, {MERGES} or .model"
            notify("left_out", f"{Place(checkpoint.name)}: {what} could not be fetched")
    found = {}
    for path in [*map(checkpoint.path, names), checkpoint.tokenizer_file]:
        if (format := format_of(path)) == "*.model":
            found[path.name] = path
        elif format == WORDS and spec.model_type == "WordPiece":
            found[WORDS] = path
        elif format in (TOKENS, MERGES) and spec.model_type == "BPE":
            found |= dict.fromkeys((TOKENS, MERGES), path)
    return found


def written_anew(
    siblings: Mapping[str, Path], original: TokenizerSpec, new: Configured
) -> dict[str, Content]:
    """One that would not give the new tokenizer's IDs is left out, with a notice."""
    files, spec = dict[str, Content](), new.spec
    new = replace(new, new_tokens=frozenset(spec.token_to_id.keys() - original.token_to_id.keys()))
    for name, path in siblings.items():
        try:
            if name == WORDS:
                words = [text for text in in_order(spec, WORDS) if text in spec.model.vocab]
                files[name] = _lines(words, "[\r\n]")
            elif name == MERGES:
                merges = _lines(list(map(" ".join, spec.model.merges)), "[\r\n]| .* ")
                vocab = json.dumps(spec.model.vocab, ensure_ascii=False, separators=(",", ":"))
                files |= {TOKENS: vocab.encode(), MERGES: b"#version: 0.2\n" + merges}
            elif name != TOKENS:
                files[name] = sentencepiece.write(new, (path, original)).content
        except (UnfitError, MissingExtraError, ConfigError, ValueError) as error:
            notify("left_out", f"{name} is not written anew. {words_of(error)}")
    return files


def _lines(lines: list[str], unfit: str) -> bytes:
    for line in filter(re.compile(unfit).search, lines):
        raise UnfitError(f"A line cannot hold {quote(line)}.")
    return "".join(f"{line}\n" for line in lines).encode()
