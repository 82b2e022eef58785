"""The files that state a tokenizer's tokens once more, beside tokenizer.json or in its place.

Some programs read only these, so a tokenizer that is made from another gets them anew.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from vocabframe.errors import ConfigError, MissingExtraError, Place, notify, words_of
from vocabframe.formats import sentencepiece
from vocabframe.formats.base import Configured, UnfitError
from vocabframe.formats.formats import FORMATS, format_of
from vocabframe.formats.transformers import MERGES, TOKENS, WORDS, write_merges, write_words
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
        names = checkpoint.present(*_PATTERNS)
        if not names and not checkpoint.shortfall:
            notify(
                "left_out",
                f"{Place(checkpoint.name)}: any {WORDS}, {MERGES} or .model could not be fetched, "
                "and is not written anew",
            )
    found = {}
    for path in [*map(checkpoint.path, names), checkpoint.tokenizer_file]:
        format = format_of(path)
        if format is FORMATS["sentencepiece"]:
            found[path.name] = path
        elif format is FORMATS["words"] and spec.model_type == "WordPiece":
            found[WORDS] = path
        elif format is FORMATS["merges"] and spec.model_type == "BPE":
            found |= dict.fromkeys((TOKENS, MERGES), path)
    return found


def written_anew(
    siblings: Mapping[str, Path], original: TokenizerSpec, new: Configured
) -> dict[str, Content]:
    """One that would not give the new tokenizer's IDs is left out, with a notice."""
    files: dict[str, Content] = {}
    new = replace(
        new, new_tokens=frozenset(new.spec.token_to_id.keys() - original.token_to_id.keys())
    )
    for name, path in siblings.items():
        try:
            if name == WORDS:
                files |= write_words(new.spec)
            elif name == MERGES:
                files |= write_merges(new.spec)
            elif name != TOKENS:
                files[name] = sentencepiece.write(new, (path, original)).content
        except (UnfitError, MissingExtraError, ConfigError) as error:
            notify("left_out", f"{name} is not written anew. {words_of(error)}")
    return files
