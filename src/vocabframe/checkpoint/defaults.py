"""What transformers assumes where a config.json is silent.

Gemma 3 leaves its `vocab_size` to the default of its class, and CLIP its token IDs. Once tokens
move, such a value has to be written. `model_types.json` has the defaults that transformers 5.27
declares, and tests/trimming/model_types.py makes it anew.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

# The parts of a config whose IDs are the tokenizer's. Those of sound or images are not.
TEXT_PARTS = (
    "text_config",
    "llm_config",
    "language_config",
    "thinker_config",
    "encoder",
    "decoder",
)
_LEGACY = "text_config_dict"  # CLIP's: with its own defaults, it overrides text_config


@cache
def model_types() -> Mapping[str, Mapping[str, Any]]:
    """For each type its default sizes and IDs, and the default type of each of its parts."""
    return dict(
        json.loads(files("vocabframe.checkpoint").joinpath("model_types.json").read_bytes())
    )


def is_known(config: Mapping[str, Any]) -> bool:
    return str(config.get("model_type")) in model_types()


def with_defaults(config: Mapping[str, Any], size: int | None, kind: str = "") -> dict[str, Any]:
    """The config with its implied IDs, and with `size`, or else the default, as `vocab_size`."""
    defaults = model_types().get(str(config.get("model_type") or kind), {})
    full = dict(config)
    parts = _parts(config)
    for key in parts:
        part_kind = defaults.get(key.removesuffix("_dict"), "")
        full[key] = with_defaults(config[key], size, part_kind)
        if size and key.startswith("text_config"):
            full[key].setdefault("vocab_size", size)
    if "vocab_size" in defaults and not any("vocab_size" in full[key] for key in parts):
        full.setdefault("vocab_size", size or defaults["vocab_size"])
    stated = {key.replace("_token_index", "_token_id") for key in full}  # two names of one thing
    for key, value in defaults.items():
        is_id = key != "vocab_size" and key not in TEXT_PARTS
        if is_id and key.replace("_token_index", "_token_id") not in stated:
            full[key] = value
    return full


def without_defaults(
    new: Mapping[str, Any], stated: Mapping[str, Any], full: Mapping[str, Any]
) -> dict[str, Any]:
    """`new`, which was made from `full`, without the implied values that are still right."""
    return {
        key: without_defaults(value, stated[key], full[key]) if key in _parts(new) else value
        for key, value in new.items()
        if key in stated or value != full.get(key)
    }


def _parts(config: Mapping[str, Any]) -> list[str]:
    return [key for key in (*TEXT_PARTS, _LEGACY) if isinstance(config.get(key), dict)]


def implied_part(config: Mapping[str, Any]) -> str | None:
    """A part with a vocabulary that the config leaves out altogether."""
    types = model_types()
    defaults = types.get(str(config.get("model_type")), {})
    absent = (key for key in TEXT_PARTS if key in defaults and config.get(key) is None)
    return next((key for key in absent if "vocab_size" in types.get(defaults[key], {})), None)
