"""A tokenizer's special tokens: which of them marks what, and keeping text from spelling them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

from vocabframe.errors import ArtifactError
from vocabframe.result import Vocabulary
from vocabframe.result.result import file_bytes
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.spec import TokenizerSpec

SETTINGS = "tokenizer_config.json"
# The files that name roles, the most trusted first. The last two have IDs and not spellings.
ROLE_FILES = (SETTINGS, "special_tokens_map.json", "config.json", "generation_config.json")
Configs = Mapping[str, Mapping[str, Any]]  # by file name

_TEXT = 2**32 - 1  # stands for the text in a template, whichever entries are left
_UNSPELLED = "\U0010ffff\ufdd0"  # noncharacters, which no text for interchange holds


class Roles(NamedTuple):
    opening: tuple[int, ...]  # what stands around each text, such as [CLS] and [SEP]
    closing: tuple[int, ...]
    eos_id: int | None
    pad_id: int | None

    @classmethod
    def of(cls, spec: TokenizerSpec, configs: Configs) -> Self:
        opening, closing = frame_of(spec)
        # GPT-2's files leave its BOS unsaid.
        bos = spelling(configs.get(SETTINGS, {}).get("bos_token") or "<|endoftext|>")
        if not opening + closing and bos in spec.token_to_id:
            opening = (spec.token_to_id[bos],)
        eos, pad = (next(_named(role, spec, configs), None) for role in ("eos", "pad"))
        return cls(opening, closing, eos, pad)


def frame_of(spec: TokenizerSpec) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What the post-processor puts before a text, and what after it."""
    probe = spec.pipeline.library.encode("", add_special_tokens=False)
    probe.pad(1, pad_id=_TEXT)
    ids = spec.pipeline.library.post_process(probe).ids
    return tuple(ids[: ids.index(_TEXT)]), tuple(ids[ids.index(_TEXT) + 1 :])


def _named(role: str, spec: TokenizerSpec, configs: Configs) -> Iterator[int]:
    padding = spec.pipeline.padding or {}
    for config in (*(configs.get(name, {}) for name in ROLE_FILES), padding):
        if (text := config.get(f"{role}_token")) and spelling(text) in spec.token_to_id:
            yield spec.token_to_id[spelling(text)]
        # A model's config may hold its class's default, which is then some ordinary token.
        ids = config.get(f"{role}_token_id")
        for id in ids if isinstance(ids, list) else [ids]:
            if type(id) is int and id in spec.special_ids:
                yield id


def spelling(token: Any) -> str:
    """Of a token in tokenizer_config.json. It is empty for none."""
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) else ""


def declaring(added: Iterable[Any]) -> dict[str, Any]:
    """The setting without which transformers lets an old special_tokens_map.json override ours."""
    tokens = (token if isinstance(token, dict) else vars(token) for token in added)
    fields = {str(t["id"]): {key: t[key] for key in t if key != "id"} for t in tokens}
    return {"added_tokens_decoder": fields}


def stored_configs(vocabulary: Vocabulary) -> Configs:
    configs = {}
    for name in ROLE_FILES:
        with suppress(ArtifactError, ValueError, TypeError, RecursionError):  # users may edit them
            content = file_bytes(vocabulary, name, as_written=False)
            configs[name] = dict(json.loads(content))
    return configs


def without_special_pieces(spec: TokenizerSpec) -> TokenizerSpec:
    """For encoding alone: a tokenizer that takes markers as text, and whose model does so too.

    T5's model has `</s>` among its pieces, and would choose it like any other. In BPE a special
    token that merges make is a part of other tokens, and so has to stay.
    """
    if not spec.tokenizer.encode_special_tokens or spec.model_type == "BPE":
        return spec
    ids = sorted(spec.special_ids - {spec.unk_id})
    encoded = spec.encode_all([spec.id_to_token[id] for id in ids])
    names = {
        spec.id_to_token[id]: f"{_UNSPELLED}{id}"
        for id, found in zip(ids, encoded, strict=True)
        if id in found
    }
    if not names:
        return spec
    model, vocab = spec.document["model"], spec.document["model"]["vocab"]
    if isinstance(vocab, list):
        vocab = [[names.get(text, text), score] for text, score in vocab]
    else:
        vocab = {names.get(text, text): id for text, id in vocab.items()}
    added = [
        token | {"content": names.get(token["content"], token["content"])}
        for token in spec.document["added_tokens"]
    ]
    document = {**spec.document, "model": model | {"vocab": vocab}, "added_tokens": added}
    hidden = TokenizerSpec.from_json(exact_json.dumps(document))
    hidden.tokenizer.encode_special_tokens = True
    return hidden
