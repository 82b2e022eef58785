"""Which keys of a model's configs hold token IDs. One that we cannot be sure of stops the run."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from vocabframe.errors import ConfigError, Flag, Place
from vocabframe.formats.locating import CONFIGS
from vocabframe.show.text import some
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint
from vocabframe.tokenizer.spec import TokenizerSpec

KeyPath = tuple[Any, ...]  # the keys, and the places in lists, that lead to a value

# Keys under which every integer, however nested, is a token ID.
ID_KEY = re.compile(
    r"(.*_)?token_(id|ids|index)|(.*_)?suppress_tokens|(bad|force)_words_ids|vocabulary_map"
    r"|(lang|lang_code|task)_to_id|(bos|eos|pad|unk|mask)_index|(bos|eos|pad|unk|sep|cls)_id"
    r"|(image|img|im|video|vision|audio|slice)_(start|end|patch|newline|pad|low_res)_id"
    r"|(newline|point_(patch|subpatch|loc)|center_patch|seg_mask)_id|(image|audio)_token_offset"
)
# That list will always lag. Other keys may hold an ID if they are named so, and not as a count or
# as the number of something else.
_LIKE_ID = re.compile(r"(^|_)(ids?|idxs?|index|indices|offset|tokens?|vocab|vocabulary)(_|$)", re.I)
_LIKE_OTHER = re.compile(
    r"(^|_)(num|n|max|min|extra|per|topk|sizes?|dim|length|type|layers?|out|ignore|block|hook"
    r"|attn|hidden|channel|label|altup)(_|$)|^index_|^(lang|tag_pad|subs_pad)_id$",
    re.I,
)
# Keys that hold pairs, and the side of each pair that has the IDs.
_PAIR_KEYS = {"forced_decoder_ids": 1, "sequence_bias": 0}
LABEL_KEYS = {"id2label", "label2id"}


def _integers(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, int]]:
    if type(value) is int:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _integers(item, (*path, key))


def _id_key(path: KeyPath, checkpoint: Checkpoint) -> str | None:
    """The key that makes an integer a token ID, if there is one."""
    for at, key in enumerate(map(str, path)):
        if key in checkpoint.copy_keys or key in LABEL_KEYS:
            break
        if key in _PAIR_KEYS:
            return key if path[at + 2 : at + 3] == (_PAIR_KEYS[key],) else None
        if key in checkpoint.id_keys or ID_KEY.fullmatch(key):
            return key
    return None


def token_ids(config: Mapping[str, Any], checkpoint: Checkpoint) -> list[tuple[int, str]]:
    """Each with the key that it stands under."""
    return [(id, key) for path, id in _integers(config) if (key := _id_key(path, checkpoint))]


def renumbered(config: Any, new_ids: Mapping[int, int], checkpoint: Checkpoint) -> Any:
    """An ID that named no token (-1, or a default beyond the vocabulary) still names none."""
    new = deepcopy(config)
    for path, id in _integers(config):
        if id in new_ids and _id_key(path, checkpoint):
            reduce(getitem, path[:-1], new)[path[-1]] = new_ids[id]
    return new


def check_named_keys(checkpoint: Checkpoint) -> None:
    """Refuse a key that the user named and no config has, since it may be a slip."""
    paths = (path for name in CONFIGS for path, _ in _integers(checkpoint.json(name)))
    if absent := {*checkpoint.id_keys, *checkpoint.copy_keys}.difference(*paths):
        raise ConfigError(
            f"{Place(checkpoint.name)}: no config has a whole number under {some(sorted(absent))}. "
            "Give the key's own name, without those around it."
        )


def check_unknown_keys(old: TokenizerSpec, new: TokenizerSpec, rows: int) -> None:
    """Refuse the keys that are not renumbered, and may hold an ID whose meaning changes."""
    checkpoint, before, after = old.checkpoint or NO_FILES, old.id_to_token, new.id_to_token
    settled, unknown = {*checkpoint.copy_keys, *LABEL_KEYS, *_PAIR_KEYS}, dict[str, None]()
    for name in checkpoint.present(*CONFIGS):
        for path, value in _integers(checkpoint.json(name)):
            keys = [key for key in path if isinstance(key, str)]
            if value in before:
                is_stale = after.get(value) != before[value]
            else:  # a spare row, which a new token takes or a trim drops
                is_stale = 0 <= value < (rows if len(after) < len(before) else len(after))
            named = [key for key in keys[-2:] if _LIKE_ID.search(key)]
            is_marker = value > 1024 and value in old.added_ids  # hardly by chance
            if is_size(keys[-1]):  # one that ends among the tokens parts them in two
                may_be_id = len(before) / 2 < value < len(before) and value != rows
            else:
                may_be_id = bool(named or is_marker) and not _LIKE_OTHER.search(keys[-1])
            is_settled = settled.intersection(keys) or _id_key(path, checkpoint)
            if is_stale and may_be_id and not is_settled:
                unknown[f"{(named or keys)[-1]} in {name}"] = None
    if unknown:
        raise ConfigError(
            f"{Place(checkpoint.name)}: {some(list(unknown), 20)} may hold a token ID whose "
            f"meaning would change. Pass {Flag('id_key', 'NAME')} for a key that does, and "
            f"{Flag('copy_key', 'NAME')} for one that does not. Nothing was written."
        )


def is_size(key: str) -> bool:
    return "vocab_size" in key and "type_vocab" not in key
