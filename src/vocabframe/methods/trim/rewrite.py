"""Edit `tokenizer.json` itself, so that everything but the vocabulary stays as it was."""

from collections.abc import Collection, Mapping
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.methods.trim.dependencies import merged, split_merge
from vocabframe.model.stages import map_stage
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.spec import TokenizerSpec


def renumbering(kept_ids: Collection[int]) -> dict[int, int]:
    """Old ID to new ID. Kept tokens stay in their old order."""
    return {old: new for new, old in enumerate(sorted(kept_ids))}


def rewrite_tokenizer(spec: TokenizerSpec, new_ids: Mapping[int, int]) -> TokenizerSpec:
    """The tokenizer with only the tokens in `new_ids`."""
    expected = {spec.id_to_token[old]: new for old, new in new_ids.items()}
    document = dict(spec.document)
    document["model"] = _rewrite_model(spec, expected)
    document["added_tokens"] = [
        token | {"id": expected[token["content"]]}
        for token in document.get("added_tokens") or []
        if token["content"]
    ]
    for stage in document.keys() & {"padding", "post_processor"}:
        document[stage] = map_stage(document[stage], new_ids.__getitem__)

    trimmed = TokenizerSpec.from_json(exact_json.dumps(document) + "\n")
    # tokenizers numbers added tokens itself, whatever the file says.
    for token, new in expected.items():
        if trimmed.token_to_id.get(token) != new:
            raise ConfigError(
                f"tokenizers would not give {token!r} its new ID {new}, because the original's "
                "IDs have gaps or repeats. Renumber that tokenizer.json first."
            )
    return trimmed


def _rewrite_model(spec: TokenizerSpec, kept: Mapping[str, int]) -> dict[str, Any]:
    # Older files leave the type out, and are then recognised by their keys.
    model = {"type": spec.model_type, **spec.document["model"]}
    if spec.model_type == "Unigram":
        scores = dict(model["vocab"])
        model["vocab"] = [[piece, scores[piece]] for piece in kept if piece in scores]
        if spec.unk_id is not None:
            model["unk_id"] = kept[spec.id_to_token[spec.unk_id]]
        return model
    vocab = model["vocab"] = {token: new for token, new in kept.items() if token in model["vocab"]}
    if spec.model_type == "BPE":
        model["merges"] = [
            merge
            for merge in model["merges"]
            if (pair := split_merge(merge))[0] in vocab
            and pair[1] in vocab
            and merged(pair, spec.prefix) in vocab
        ]
    return model
