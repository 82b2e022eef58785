"""The token IDs in a model's configs: which tokens they need, and their new numbers.

Gemma 3 leaves its `vocab_size` to the default of its class, and CLIP its token IDs. Once tokens
move, such a value has to be written. `model_types.json` has the defaults that transformers 5.27
declares, and `tokenizer_classes.json` those of its tokenizers. tests/trimming/model_types.py makes
both anew.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from vocabframe.errors import ConfigError, Place, notify
from vocabframe.formats.locating import CONFIGS
from vocabframe.show.text import some
from vocabframe.tokenizer.checkpoint import Checkpoint
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, Configs, Roles
from vocabframe.tokenizer.spec import TokenizerSpec

Renumber = Callable[[int, str], int]  # from an ID and the key that it stands under

# Keys under which every integer, however nested, is a token ID.
ID_KEY = re.compile(
    r"(.*_)?token_(id|ids|index)|(.*_)?suppress_tokens|(bad|force)_words_ids|vocabulary_map"
    r"|(lang|lang_code|task)_to_id|(bos|eos|pad|unk|mask)_index|(bos|eos|pad|unk|sep|cls)_id"
    r"|(image|img|im|video|vision|audio|slice)_(start|end|patch|newline|pad|low_res)_id"
    r"|(newline|point_(patch|subpatch|loc)|center_patch|seg_mask)_id|(image|audio)_token_offset"
)
# That list will always lag. Other keys may hold an ID if they are named so, and not as a count.
_LIKE_ID = re.compile(r"(^|_)(ids?|idxs?|index|indices|offset|tokens?|vocab|vocabulary)(_|$)", re.I)
_LIKE_COUNT = re.compile(
    r"(^|_)(num|n|max|min|extra|per|topk|sizes?|dim|length|type|layers?|out)(_|$)", re.I
)
_ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
# Keys that hold pairs, and the side of each pair that has the IDs.
_PAIR_KEYS = {"forced_decoder_ids": 1, "sequence_bias": 0}
_LABEL_KEYS = {"id2label", "label2id"}
# These name files of the old vocabulary, or code, and neither is carried along.
_STALE_KEYS = {
    "auto_map",
    "fast_tokenizer_files",
    "merges_file",
    "special_tokens_map_file",
    "tokenizer_file",
    "vocab_file",
}
# Models that count positions from the ID of the padding token, which therefore must not move.
_POSITIONS_FOLLOW_PAD = re.compile(
    r".*roberta.*|altclip.*|bridgetower.*|camembert|clap.*|data2vec-text|esm|fsmt|ibert|kosmos.*"
    r"|layoutlmv3|lilt|longformer|luke|m2m_100|markuplm|mpnet|nllb-moe|.*prophetnet|seamless.*"
    r"|speech_to_text.*|speecht5|trocr|xglm|xmod"
)
# Models that take the highest ID of a text for its end: under an eos_token_id of 2, or always.
_MAY_END_AT_HIGHEST = re.compile(r"(clip|clipseg|groupvit|xclip)_text_model")
_ENDS_AT_HIGHEST = re.compile(r"(owlvit|owlv2|sam3_lite_text)(_text_model)?")
# The parts of a config whose IDs are the tokenizer's. Those of sound or images are not.
TEXT_PARTS = (
    "text_config",
    "llm_config",
    "language_config",
    "thinker_config",
    "detector_config",
    "vlm_config",
    "encoder",
    "decoder",
)
_LEGACY = "text_config_dict"  # CLIP's: with its own defaults, it overrides text_config


def sections(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A config and those nested in it, such as `text_config`."""
    return (part for _, part in _typed_sections(config))


def _typed_sections(config: dict[str, Any], kind: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its model type, which a nested one may leave to the config around it."""
    kind = str(config.get("model_type") or kind)
    yield kind, config
    for key, value in config.items():
        if isinstance(value, dict) and key not in _LABEL_KEYS and not ID_KEY.fullmatch(key):
            implied = model_types().get(kind, {}).get(key.removesuffix("_dict"), "")
            yield from _typed_sections(value, implied)


def vocabulary_sizes(config: dict[str, Any]) -> list[int]:
    """The distinct numbers of embedding rows that a config states, the main one first."""
    keys = ("vocab_size", "decoder_vocab_size", "src_vocab_size", "tgt_vocab_size")
    parts = sorted(sections(config), key=lambda part: part is not config.get("text_config"))
    sizes = (part.get(key) for part in parts for key in keys)
    return list(dict.fromkeys(size for size in sizes if type(size) is int))


def named_tokens(checkpoint: Checkpoint) -> dict[str, Any]:
    """What transformers calls `eos_token`, `additional_special_tokens` and so on."""

    def spelling(value: Any) -> Any:
        if isinstance(value, dict):
            return value["content"] if "content" in value else spelling(list(value.values()))
        return [spelling(item) for item in value] if isinstance(value, list) else value

    stored = _settings(_role_files(checkpoint))
    return {key: spelling(value) for key, value in stored.items() if _names_tokens(key, value)}


def with_named_tokens(spec: TokenizerSpec) -> TokenizerSpec:
    """With the tokens that only the settings name, which transformers appends in this order."""
    stored = _settings(_role_files(spec.checkpoint)) if spec.checkpoint else {}
    singles = [*_ROLES, *(key for key in stored if key.endswith("_token"))]
    tokens: list[Any] = []
    for key in dict.fromkeys([*singles, "extra_special_tokens", *stored]):
        if _names_tokens(key, value := stored.get(key, ())):
            several = list(value.values()) if isinstance(value, dict) else value
            tokens += [value] if key in singles or isinstance(value, str) else several
    late: dict[str, dict[str, Any]] = {}
    for token in tokens:
        fields = token if isinstance(token, dict) else {"content": token, "normalized": False}
        text = fields.get("content")
        if text and isinstance(text, str) and text not in spec.token_to_id:
            late.setdefault(text, fields | {"special": True})
    numbered = enumerate(late.values(), len(spec.token_to_id))
    return spec.with_added([AddedToken.declared(id, fields) for id, fields in numbered])


def standalone_settings(spec: TokenizerSpec, configs: Configs) -> dict[str, Any]:
    """A tokenizer_config.json that also says what transformers would take from the other files."""
    settings, config = _settings(configs), configs.get("config.json", {})
    classes = _table("tokenizer_classes.json")
    by_type = (name for name in classes if config.get("model_type") in classes[name]["types"])
    name = settings.get("tokenizer_class") or config.get("tokenizer_class") or next(by_type, None)
    name, roles = name or "PreTrainedTokenizerFast", Roles.of(spec, configs)
    by_id = {"eos_token": roles.eos_id, "pad_token": roles.pad_id}
    implied = {key: spec.id_to_token[id] for key, id in by_id.items() if id in spec.special_ids}
    defaults = classes.get(str(name).removesuffix("Fast"), {}).get("tokens", {})
    implied |= {key: text for key, text in defaults.items() if text in spec.token_to_id}
    return implied | settings | {"tokenizer_class": name}


def _role_files(checkpoint: Checkpoint) -> Configs:
    return {name: checkpoint.json(name) for name in ROLE_FILES[:2]}


def _settings(configs: Configs) -> dict[str, Any]:
    """special_tokens_map.json overrides settings of the older kind, and is else not read."""
    settings = dict(configs.get(SETTINGS, {}))
    is_older = "added_tokens_decoder" not in settings
    return settings | dict(configs.get("special_tokens_map.json", {}) if is_older else {})


def _names_tokens(key: str, value: Any) -> bool:
    return key.endswith(("_token", "_special_tokens")) and isinstance(value, str | list | dict)


def full_config(checkpoint: Checkpoint, rows: int | None = None) -> dict[str, Any]:
    """config.json as transformers reads it. `rows` is the embedding's size, if that is known."""
    config = checkpoint.json("config.json")
    stated = next(iter(vocabulary_sizes(config)), None)
    if stated is None and (part := implied_part(config)):
        raise ConfigError(
            f"{Place(checkpoint.name)}: config.json has no {part}, so its size and token IDs are "
            f"left to defaults. Write {part} out, or give the tokenizer.json alone."
        )
    full = with_defaults(config, stated or rows)
    return full | {"vocab_size": rows} if config and rows and not vocabulary_sizes(full) else full


def needed_ids(spec: TokenizerSpec, rows: int = 0) -> dict[int, str]:
    """The tokens that the configs beside a tokenizer name, each with the first key that does.

    An ID without a token is refused if the model has a row for it, or will have among its `rows`.
    """
    checkpoint = spec.checkpoint
    if checkpoint is None:
        return {}
    config = full_config(checkpoint)
    rows = max([rows, *vocabulary_sizes(checkpoint.json("config.json"))[:1]])
    needed: dict[int, str] = {}

    def note(token_id: int, key: str) -> int:
        if token_id in spec.id_to_token:
            needed.setdefault(token_id, key)
            if key.endswith("_offset"):  # the model adds a code to it, so the run must stay whole
                needed.update({id: needed.get(id, key) for id in spec.id_to_token if id > token_id})
        elif 0 <= token_id < rows:
            raise ConfigError(
                f"{Place(checkpoint.name)}: {key} is {token_id}, a row of the model for which the "
                "tokenizer has no token. Add the token, or give the tokenizer.json alone."
            )
        return token_id

    for name in CONFIGS:
        _map_config(config if name == "config.json" else checkpoint.json(name), note)
    for key, value in named_tokens(checkpoint).items():
        for token in value if isinstance(value, list) else [value]:
            if isinstance(token, str) and token in spec.token_to_id:
                note(spec.token_to_id[token], key)
    for kind, part in _typed_sections(config):
        pad = part.get("pad_token_id")
        if _POSITIONS_FOLLOW_PAD.fullmatch(kind) and type(pad) is int:
            for token_id in spec.id_to_token.keys() & range(pad):
                note(token_id, "the place of pad_token_id")
    return needed


def check_room(spec: TokenizerSpec, added: int) -> None:
    """Refuse new IDs after the last if the configs already give them a meaning."""
    if (checkpoint := spec.checkpoint) is None:
        return
    needed_ids(spec, len(spec.id_to_token) + added)
    kinds = [kind for kind, _ in _typed_sections(checkpoint.json("config.json"))]
    if kinds[0] == "whisper":
        raise ConfigError(
            f"{Place(checkpoint.name)}: Whisper reads every ID after its special tokens as a "
            "timestamp, so there is no place for new tokens."
        )
    if kind := next(filter(_ENDS_AT_HIGHEST.fullmatch, kinds), None):
        why = (
            f"{Place(checkpoint.name)}: the text model of {kind} takes the highest ID of a text "
            "for its end, and a new token would be higher"
        )
        if kind != "sam3_lite_text":
            raise ConfigError(f"{why}. To grow the tokenizer alone, give its tokenizer.json.")
        notify("model", f"{why}; do not use its pooled output, which the detector does not read")


def reads_last_ids(spec: TokenizerSpec) -> bool:
    """Whether the model gives the highest IDs a meaning, whichever tokens have them."""
    sections = _typed_sections(spec.checkpoint.json("config.json") if spec.checkpoint else {})
    return any(kind == "whisper" or _ENDS_AT_HIGHEST.fullmatch(kind) for kind, _ in sections)


def warn_of_unknown_keys(spec: TokenizerSpec, new: TokenizerSpec) -> None:
    """Name the keys that are not renumbered, and may hold an ID whose meaning changes."""
    if (checkpoint := spec.checkpoint) is None:
        return
    size = len(new.id_to_token)
    rows = max([size, *vocabulary_sizes(checkpoint.json("config.json"))[:1]])
    unknown: dict[str, None] = {}
    for name in checkpoint.present(*CONFIGS):
        for keys, value in _integers(_map_config(checkpoint.json(name), lambda *_: -1)):
            if value in spec.id_to_token:
                is_stale = new.id_to_token.get(value) != spec.id_to_token[value]
            else:  # a spare row, which a new token takes or a trim drops
                is_stale = 0 <= value < (rows if size < len(spec.id_to_token) else size)
            is_named = any(_LIKE_ID.search(key) for key in keys[-2:])
            is_marker = value > 1024 and value in spec.added_ids  # hardly by chance
            if is_stale and (is_named or is_marker) and not _LIKE_COUNT.search(keys[-1]):
                unknown[f"{'.'.join(keys)} in {name}"] = None
    if unknown:
        notify(
            "model",
            f"{Place(checkpoint.name)}: {some(list(unknown), 20)} may hold token IDs, and are "
            "copied as they stand. "
            "If they do, correct them in the result, whose vocabulary.json has each old_id",
        )


def _integers(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
    """Every integer in a config, with the keys that lead to it."""
    if type(value) is int:
        yield keys, value
    elif isinstance(value, list):
        for item in value:
            yield from _integers(item, keys)
    elif isinstance(value, dict):
        for key in value:
            if key not in _LABEL_KEYS and key not in _PAIR_KEYS:
                yield from _integers(value[key], (*keys, key))


def rewrite_configs(
    spec: TokenizerSpec, new: TokenizerSpec, rows: tuple[int, int] | None
) -> dict[str, bytes]:
    """The configs for the new tokenizer, by file name. `rows` are before and after."""
    checkpoint, ids, size = spec.checkpoint, new.token_to_id, len(new.id_to_token)
    new_ids = {old: ids[text] for old, text in spec.id_to_token.items() if text in ids}

    def renumbered(config: Mapping[str, Any]) -> dict[str, Any]:
        # An ID that named no token (-1, or a default beyond the vocabulary) still names none.
        return _map_config(config, lambda old, _: new_ids.get(old, old))

    names = checkpoint.present(*CONFIGS) if checkpoint else []
    names += [SETTINGS] if checkpoint and checkpoint.settings else []
    configs = {name: renumbered(checkpoint.json(name)) for name in names if checkpoint}
    if checkpoint and "config.json" in configs:
        full = full_config(checkpoint, rows[0] if rows else None)
        config = renumbered(full)
        for part in sections(config):
            stated = (key for key in part if "vocab_size" in key and key != "type_vocab_size")
            part.update({key: rows[1] for key in stated if rows and part[key] == rows[0]})
        if size > len(spec.id_to_token):
            _name_the_end(config, spec)
        configs["config.json"] = without_defaults(config, checkpoint.json("config.json"), full)

    if not {"config.json", "tokenizer_config.json"} & configs.keys():
        configs["tokenizer_config.json"] = _plain_settings(spec)
    settings = configs.get("tokenizer_config.json", {})
    if "vocab_size" in settings:
        settings["vocab_size"] = size
    if added := settings.get("added_tokens_decoder"):
        settings["added_tokens_decoder"] = {str(ids[t["content"]]): t for t in added.values()}
    if checkpoint and (tokens := checkpoint.json("added_tokens.json")):
        configs["added_tokens.json"] = {text: ids[text] for text in tokens if text in ids}
    return {name: to_json(config) for name, config in configs.items()}


def to_json(config: Mapping[str, Any]) -> bytes:
    """A config as transformers lays it out."""
    return (json.dumps(config, indent=2, ensure_ascii=False) + "\n").encode(
        errors="backslashreplace"
    )


def _name_the_end(config: dict[str, Any], spec: TokenizerSpec) -> None:
    """With an eos_token_id of 2, CLIP takes the highest ID for the end. New tokens pass that."""
    for kind, part in _typed_sections(config):
        if _MAY_END_AT_HIGHEST.fullmatch(kind) and part.get("eos_token_id") == 2:
            part["eos_token_id"] = max(Roles.of(spec, {}).closing or spec.id_to_token)


def _plain_settings(spec: TokenizerSpec) -> dict[str, Any]:
    """Settings with which `AutoTokenizer` takes `tokenizer.json` as it stands."""
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    # Naming an ordinary token here would make it an added one, and change the encoding.
    if spec.unk_id is not None and spec.unk_id in spec.special_ids:
        settings["unk_token"] = spec.id_to_token[spec.unk_id]
    return settings


def _map_config(config: Mapping[str, Any], renumber: Renumber) -> dict[str, Any]:
    result = {}
    for key, value in config.items():
        if key in _STALE_KEYS:
            continue
        if key in _PAIR_KEYS and value:
            value = _map_pairs(value, renumber, key)
        elif ID_KEY.fullmatch(key):
            value = _map_ids(value, renumber, key)
        elif isinstance(value, dict) and key not in _LABEL_KEYS:
            value = _map_config(value, renumber)
        result[key] = value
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


def model_types() -> Mapping[str, Mapping[str, Any]]:
    """For each type its default sizes and IDs, and the default type of each of its parts."""
    return _table("model_types.json")


@cache
def _table(name: str) -> Mapping[str, Mapping[str, Any]]:
    return dict(json.loads(files("vocabframe.model").joinpath(name).read_bytes()))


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
