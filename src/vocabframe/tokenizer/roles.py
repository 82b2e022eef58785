"""A tokenizer's special tokens: which of them marks what."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from vocabframe.errors import ArtifactError, ConfigError
from vocabframe.result import Vocabulary
from vocabframe.result.result import file_bytes
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.spec import TokenizerSpec

SETTINGS = "tokenizer_config.json"
# The files that name roles, the most trusted first. The last two have IDs and not spellings.
ROLE_FILES = (SETTINGS, "special_tokens_map.json", "config.json", "generation_config.json")
Configs = Mapping[str, Mapping[str, Any]]  # by file name

_TEXT = 2**32 - 1  # stands for the text in a template, whichever entries are left


class Roles(NamedTuple):
    opening: tuple[int, ...]  # what stands around each text, such as [CLS] and [SEP]
    closing: tuple[int, ...]
    eos_id: int | None
    pad_id: int | None
    bos_id: int | None  # which GPT-2 and others name, and do not add

    @classmethod
    def of(cls, spec: TokenizerSpec, configs: Configs) -> Self:
        opening, closing = frame_of(spec)
        bos, eos, pad = (next(_named(r, spec, configs), None) for r in ("bos", "eos", "pad"))
        return cls(opening, closing, eos, pad, opening[0] if opening else bos)


def frame_of(spec: TokenizerSpec) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What the post-processor puts before a text, and what after it."""
    probe = spec.pipeline.library.encode("", add_special_tokens=False)
    probe.pad(1, pad_id=_TEXT)
    ids = spec.pipeline.library.post_process(probe).ids
    ids.pop(at := ids.index(_TEXT))
    if max(ids, default=0) > max(spec.size - 1, 0):
        raise ConfigError(
            f"The tokenizer's post_processor adds ID {max(ids)}, but its vocabulary ends at "
            f"{spec.size - 1}. Mend tokenizer.json first."
        )
    return tuple(ids[:at]), tuple(ids[at:])


def _named(role: str, spec: TokenizerSpec, configs: Configs) -> Iterator[int]:
    padding = spec.pipeline.padding or {}
    for config in (*(configs.get(name, {}) for name in ROLE_FILES), padding):
        if text := spelling(config.get(f"{role}_token")):
            yield from spec.find([text]).values()
        # A model's config may hold its class's default, which is then some ordinary token.
        ids = config.get(f"{role}_token_id")
        for id in ids if isinstance(ids, list) else [ids]:
            if type(id) is int and id in spec.special_ids:
                yield id


def settings_in(configs: Configs) -> dict[str, Any]:
    """special_tokens_map.json overrides settings of the older kind, and is else not read."""
    settings = dict(configs.get(SETTINGS, {}))
    is_older = "added_tokens_decoder" not in settings
    return settings | dict(configs.get("special_tokens_map.json", {}) if is_older else {})


def spelling(token: Any) -> str:
    """Of a token in tokenizer_config.json. It is empty for none."""
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) else ""


def declaring(added: Iterable[AddedToken]) -> dict[str, Any]:
    """The setting without which transformers lets an old special_tokens_map.json override ours."""
    fields = {str(t.id): {key: v for key, v in vars(t).items() if key != "id"} for t in added}
    return {"added_tokens_decoder": fields}


def stored_configs(vocabulary: Vocabulary) -> Configs:
    configs = {}
    for name in ROLE_FILES:
        with suppress(ArtifactError, ValueError, TypeError, RecursionError):  # users may edit them
            content = file_bytes(vocabulary, name, as_written=False)
            configs[name] = dict(json.loads(content))
    return configs
