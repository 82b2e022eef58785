"""Read and write `tokenizer.json` without touching the digits of its numbers.

Unigram compares sums of scores, and pieces such as `-` and `---` tie in several orders, so the
last bit of a score decides how `-------` is split. `tokenizers` parses a score up to one bit away
from Python's reading, so one that went through a float may not come back as the same number.
"""

import json
from json.encoder import encode_basestring
from typing import Any


class Number(str):
    """A JSON number with a fraction or an exponent, as it was spelled."""

    __slots__ = ()


def loads(text: str) -> Any:
    """Parse JSON, giving a `Number` in place of each float."""
    return json.loads(text, parse_float=Number)


def dumps(value: Any, depth: int = 0) -> str:
    """Write what `loads` gave, with one token or merge a line."""
    if isinstance(value, Number) or type(value) is int:
        return str(value)
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, dict) and value:
        items = [
            f"{encode_basestring(key)}: {dumps(item, depth + 1)}" for key, item in value.items()
        ]
        opening, closing = "{}"
    elif isinstance(value, list) and value:
        items = [dumps(item, depth + 1) for item in value]
        opening, closing = "[]"
    else:
        return _plain(value)
    if depth > 2:
        return opening + ", ".join(items) + closing
    margin = "\n" + "  " * depth
    return f"{opening}{margin}  " + f",{margin}  ".join(items) + margin + closing


_plain = json.JSONEncoder(ensure_ascii=False).encode
