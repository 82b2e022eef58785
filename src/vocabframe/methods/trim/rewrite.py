"""Edit `tokenizer.json` itself, so that everything but the vocabulary stays as it was."""

from collections.abc import Collection, Mapping

from vocabframe.tokenizer.spec import TokenizerSpec


def renumbering(kept_ids: Collection[int]) -> dict[int, int]:
    """Old ID to new ID. Kept tokens stay in their old order."""
    return {old: new for new, old in enumerate(sorted(kept_ids))}


def rewrite_tokenizer(spec: TokenizerSpec, new_ids: Mapping[int, int]) -> TokenizerSpec:
    return spec.with_entries(spec.id_to_token[old] for old in new_ids)
