"""Dotted paths into parsed records."""

from collections.abc import Iterator, Mapping
from typing import Any


def follow(value: Any, path: str) -> Iterator[Any]:
    """The values at a dotted path, through any lists on the way. A missing one is None."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from follow(_text_of(item) if not path and _is_part(item) else item, path)
    elif not path:
        yield value
    elif not isinstance(value, Mapping):
        yield None
    elif path in value:  # a key may have dots of its own
        yield from follow(value[path], "")
    else:
        key = next((key for key in value if path.startswith(f"{key}.")), None)
        yield from [None] if key is None else follow(value[key], path[len(key) + 1 :])


def value_at(value: Any, path: str) -> Any:
    """The one value at a dotted path, or the list that stands in its way."""
    if not isinstance(value, Mapping):
        return value if isinstance(value, list | tuple) else None
    if path in value:
        return value[path]
    key = next((key for key in value if path.startswith(f"{key}.")), None)
    return None if key is None else value_at(value[key], path[len(key) + 1 :])


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list | tuple):
        for item in value or [None]:
            if _is_part(item) and "text" in item:
                yield path, item["text"]
            yield from leaves(item, path)
    else:
        yield path, value


def _is_part(item: Any) -> bool:
    """Of a chat message, such as {"type": "text", "text": "hi"} or {"type": "image", ...}."""
    return isinstance(item, Mapping) and isinstance(item.get("type"), str)


def _text_of(part: Mapping[str, Any]) -> Any:
    """None for a picture or the like. Text under another key stays an object, and so is told."""
    return part.get("text", part if part["type"] == "text" else None)
