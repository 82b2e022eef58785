"""Makes the JSON tables in model/ from the installed transformers. Run it as a script."""

import dataclasses
import inspect
import json
from pathlib import Path

from vocabframe.model import configs

# IDs that only the code of a model states.
UNDECLARED = {"shieldgemma2": {"yes_token_index": 10784, "no_token_index": 3771}}


def described(kind):
    """The sizes and token IDs that a config class declares, and the types of its parts."""
    found = {
        field.name: field.default
        for field in dataclasses.fields(kind)
        if (field.name == "vocab_size" or configs.ID_KEY.fullmatch(field.name))
        and type(field.default) is int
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
    return {name: described(kinds[name]) | UNDECLARED.get(name, {}) for name in sorted(kinds)}


def tokenizer_classes():
    """For each class that reads a tokenizer.json, its model types and default special tokens."""
    from transformers import TokenizersBackend
    from transformers.models.auto import tokenization_auto as auto

    found = {}
    for kind, name in sorted(auto.TOKENIZER_MAPPING_NAMES.items()):
        made = name and auto.tokenizer_class_from_name(name)
        if made and TokenizersBackend in made.__mro__[1:]:
            options = inspect.signature(made.__init__).parameters.items()
            tokens = {
                key: option.default
                for key, option in options
                if key.endswith("_token") and isinstance(option.default, str)
            }
            found.setdefault(made.__name__, {"tokens": tokens, "types": []})["types"].append(kind)
    return dict(sorted(found.items()))


if __name__ == "__main__":
    for stem, rows in {"model_types": table(), "tokenizer_classes": tokenizer_classes()}.items():
        lines = [f'"{name}": {json.dumps(row, sort_keys=True)}' for name, row in rows.items()]
        Path(configs.__file__).with_name(f"{stem}.json").write_text(
            "{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8"
        )
