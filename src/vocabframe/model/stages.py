"""The token IDs in a tokenizer's own stages: its post-processor and its padding."""

from collections.abc import Callable, Mapping
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.tokenizer.spec import TokenizerSpec


def pipeline_ids(spec: TokenizerSpec) -> dict[int, str]:
    """The tokens that the post-processor and the padding name, each with which of them does."""
    named: dict[int, str] = {}
    for stage in ("padding", "post_processor"):

        def note(token_id: int, stage: str = stage) -> int:
            if token_id not in spec.id_to_token:
                raise ConfigError(
                    f"The tokenizer's {stage} names ID {token_id}, which is not in its "
                    "vocabulary. Mend tokenizer.json first."
                )
            named[token_id] = stage
            return token_id

        map_stage(spec.document.get(stage), note)
    return named


def map_stage(stage: Mapping[str, Any] | None, renumber: Callable[[int], int]) -> Any:
    if stage is None:
        return None
    result = dict(stage)
    if "pad_id" in stage:
        result["pad_id"] = renumber(stage["pad_id"])
    if "processors" in stage:
        result["processors"] = [map_stage(inner, renumber) for inner in stage["processors"]]
    for key in stage.keys() & {"cls", "sep"}:
        result[key] = [stage[key][0], renumber(stage[key][1])]
    if "special_tokens" in stage:
        result["special_tokens"] = {
            name: token | {"ids": [renumber(token_id) for token_id in token["ids"]]}
            for name, token in stage["special_tokens"].items()
        }
    return result
