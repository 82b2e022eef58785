"""What the readers and writers of all formats share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vocabframe.errors import ArtifactError, ConfigError, Place
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.entries import Json
from vocabframe.tokenizer.roles import spelling
from vocabframe.tokenizer.spec import TokenizerSpec


@dataclass(frozen=True)
class Configured:
    """A tokenizer with its tokenizer_config.json: what a reader gives, and a writer takes."""

    spec: TokenizerSpec
    settings: Mapping[str, Any] = field(default_factory=dict)
    new_tokens: frozenset[str] = frozenset()  # those that we added to another's tokenizer

    def role(self, name: str) -> int | None:
        """The ID of the token that has a role, such as "eos"."""
        return self.spec.token_to_id.get(spelling(self.settings.get(f"{name}_token")))


@dataclass(frozen=True)
class Written:
    content: Content
    facts: Json  # with `checked_by`: the consumer that gave the same IDs, if it is installed
    beside: Json | None = None  # for a further file


class UnfitError(ArtifactError):
    """The format cannot give this tokenizer's IDs."""


def chat_setting(templates: Mapping[str, str | None]) -> Json:
    """As tokenizer_config.json has one chat template, or several by name."""
    listed = [{"name": name, "template": text} for name, text in templates.items() if text]
    is_one = [each["name"] for each in listed] == ["default"]
    return {"chat_template": templates["default"] if is_one else listed} if listed else {}


def templates_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """The reverse of `chat_setting`."""
    match stored := settings.get("chat_template") or {}:
        case dict():
            return stored
        case list() if all(isinstance(t, dict) and {"name", "template"} <= set(t) for t in stored):
            return {each["name"]: str(each["template"]) for each in stored}
        case str():
            return {"default": stored}
    raise ConfigError("chat_template should be a text, or a list of named ones. Mend it first.")


def damaged(path: Path, kind: str, error: Exception) -> ConfigError:
    """A reader's ValueError says why. Any other error comes of values that it trusted."""
    why = error if isinstance(error, ValueError) else "its parts do not fit together"
    return ConfigError(f"{Place(path)} is not a whole {kind}: {why}. Fetch it again.")


def in_order(spec: TokenizerSpec, consumer: str) -> list[str]:
    """The tokens, for a format in which a token's place is its ID."""
    if list(spec.id_to_token) != list(range(len(spec.id_to_token))):
        raise UnfitError(f"This tokenizer's IDs have gaps, and {consumer} numbers tokens in a row.")
    return list(spec.id_to_token.values())
