"""Which keys of a model's configs hold token IDs. One that we cannot be sure of stops the run."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from vocabframe.errors import ConfigError, Flag, Place
from vocabframe.formats.locating import CONFIGS
from vocabframe.show.text import some
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint
from vocabframe.tokenizer.spec import TokenizerSpec

Renumber = Callable[[int, str], int]  # from an ID and the key that it stands under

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
# These name files of the old vocabulary, or code, and neither is carried along.
_STALE_KEYS = {
    "auto_map",
    "fast_tokenizer_files",
    "merges_file",
    "special_tokens_map_file",
    "tokenizer_file",
    "vocab_file",
}


def map_config(value: Any, renumber: Renumber, checkpoint: Checkpoint) -> Any:
    """A config with other numbers for its token IDs."""
    if isinstance(value, list):
        return [map_config(item, renumber, checkpoint) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, item in value.items():
        if key in checkpoint.copy_keys or key in LABEL_KEYS:
            result[key] = item
        elif key in _PAIR_KEYS and item:
            result[key] = _map_pairs(item, renumber, key)
        elif key in checkpoint.id_keys or ID_KEY.fullmatch(key):
            result[key] = _map_ids(item, renumber, key)
        elif key not in _STALE_KEYS:
            result[key] = map_config(item, renumber, checkpoint)
    return result


def _map_pairs(pairs: Any, renumber: Renumber, key: str) -> list[list[Any]]:
    if not isinstance(pairs, list) or any(type(p) is not list or len(p) != 2 for p in pairs):
        raise ConfigError(f"{key} in the model's configs should be a list of pairs. Mend it first.")
    return [
        [
            _map_ids(value, renumber, key) if side == _PAIR_KEYS[key] else value
            for side, value in enumerate(pair)
        ]
        for pair in pairs
    ]


def _map_ids(value: Any, renumber: Renumber, key: str) -> Any:
    if isinstance(value, list):
        return [_map_ids(item, renumber, key) for item in value]
    if isinstance(value, dict):
        return {name: _map_ids(item, renumber, key) for name, item in value.items()}
    return renumber(value, key) if type(value) is int else value


def check_named_keys(checkpoint: Checkpoint) -> None:
    """Refuse a key that the user named and no config has, since it may be a slip."""
    found = {
        key for name in CONFIGS for keys, _ in _integers(checkpoint.json(name)) for key in keys
    }
    if absent := {*checkpoint.id_keys, *checkpoint.copy_keys} - found:
        raise ConfigError(
            f"{Place(checkpoint.name)}: no config has a whole number under {some(sorted(absent))}. "
            "Give the key's own name, without those around it."
        )


def check_unknown_keys(old: TokenizerSpec, new: TokenizerSpec, rows: int) -> None:
    """Refuse the keys that are not renumbered, and may hold an ID whose meaning changes."""
    checkpoint, before, after = (
        old.checkpoint or NO_FILES,
        len(old.id_to_token),
        len(new.id_to_token),
    )
    settled, unknown = {*checkpoint.copy_keys, *LABEL_KEYS, *_PAIR_KEYS}, dict[str, None]()
    for name in checkpoint.present(*CONFIGS):
        for keys, value in _integers(map_config(checkpoint.json(name), lambda *_: -1, checkpoint)):
            if value in old.id_to_token:
                is_stale = new.id_to_token.get(value) != old.id_to_token[value]
            else:  # a spare row, which a new token takes or a trim drops
                is_stale = 0 <= value < (rows if after < before else after)
            named = [key for key in keys[-2:] if _LIKE_ID.search(key)]
            is_marker = value > 1024 and value in old.added_ids  # hardly by chance
            if is_size(keys[-1]):  # one that ends among the tokens parts them in two
                may_be_id = before / 2 < value < before and value != rows
            else:
                may_be_id = bool(named or is_marker) and not _LIKE_OTHER.search(keys[-1])
            if is_stale and may_be_id and settled.isdisjoint(keys):
                unknown[f"{(named or keys)[-1]} in {name}"] = None
    if unknown:
        raise ConfigError(
            f"{Place(checkpoint.name)}: {some(list(unknown), 20)} may hold a token ID whose "
            f"meaning would change. Pass {Flag('id_key', 'NAME')} for a key that does, and "
            f"{Flag('copy_key', 'NAME')} for one that does not. Nothing was written."
        )


def is_size(key: str) -> bool:
    return "vocab_size" in key and "type_vocab" not in key


def _integers(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
    """Every integer in a config, with the keys that lead to it."""
    if type(value) is int:
        yield keys, value
    elif isinstance(value, list):
        for item in value:
            yield from _integers(item, keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _integers(item, (*keys, key))
