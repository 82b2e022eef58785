"""Makes checkpoint/model_types.json from the installed transformers. Run it as a script."""

import dataclasses
import json
import re
from pathlib import Path

from vocabframe.checkpoint import configs

KEYS = re.compile(r"vocab_size|(.*_)?token_(id|index)|(bos|eos|pad|unk|mask)_index")


def described(kind):
    """The sizes and token IDs that a config class declares, and the types of its parts."""
    found = {
        field.name: field.default
        for field in dataclasses.fields(kind)
        if KEYS.fullmatch(field.name) and type(field.default) is int
    }
    for key in kind.sub_configs.keys() & configs.TEXT_PARTS:
        name = getattr(kind.sub_configs[key], "model_type", "")
        try:
            name = name or getattr(kind(), key).model_type
        except Exception:  # the class has no default for this part, and says so in many ways
            continue
        found[key] = name
    return found


def table():
    from transformers import CONFIG_MAPPING

    kinds = dict(CONFIG_MAPPING.items())
    for kind in list(kinds.values()):
        parts = [part for part in kind.sub_configs.values() if getattr(part, "model_type", "")]
        kinds = {part.model_type: part for part in parts} | kinds
    return {name: described(kinds[name]) for name in sorted(kinds)}


if __name__ == "__main__":
    lines = [f'"{name}": {json.dumps(row, sort_keys=True)}' for name, row in table().items()]
    Path(configs.__file__).with_name("model_types.json").write_text(
        "{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8"
    )
