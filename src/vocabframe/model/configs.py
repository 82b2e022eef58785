"""The token IDs in a model's configs: which tokens they need, and their new numbers.

Gemma 3 leaves its `vocab_size` to the default of its class, and CLIP its token IDs. Once tokens
move, such a value has to be written. `model_types.json` has the defaults that transformers 5.27
declares, and `tokenizer_classes.json` those of its tokenizers. tests/trimming/model_types.py makes
both anew.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from itertools import chain
from typing import Any

from vocabframe.errors import ConfigError, Place
from vocabframe.formats.locating import CONFIGS
from vocabframe.model.keys import ID_KEY, LABEL_KEYS, is_size, renumbered, token_ids
from vocabframe.tokenizer import steps
from vocabframe.tokenizer.checkpoint import NO_FILES, Checkpoint
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, Configs, Roles, settings_in, spelling
from vocabframe.tokenizer.spec import TokenizerSpec

Config = dict[str, Any]
# For each type its default sizes and IDs, and the default type of each of its parts.
MODEL_TYPES = json.loads(files(__package__).joinpath("model_types.json").read_bytes())
CLASSES = json.loads(files(__package__).joinpath("tokenizer_classes.json").read_bytes())
PLAIN_CLASS = "PreTrainedTokenizerFast"  # which takes tokenizer.json as it stands
_MOST_ROWS = 2**24  # the largest models have about a million
_ROLES = tuple(f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask"))
# Models that count positions from the ID of the padding token, which therefore must not move.
_POSITIONS_FOLLOW_PAD = re.compile(
    r".*roberta.*|altclip.*|bridgetower.*|camembert|clap.*|data2vec-text|esm|fsmt|ibert|kosmos.*"
    r"|layoutlmv3|lilt|longformer|luke|m2m_100|markuplm|mpnet|nllb-moe|.*prophetnet|seamless.*"
    r"|speech_to_text.*|speecht5|trocr|xglm|xmod"
)
# Models that take the highest ID of a text for its end: under an eos_token_id of 2, or always.
# Whisper takes the highest IDs for timestamps.
_MAY_END_AT_HIGHEST = re.compile(r"(clip|clipseg|groupvit|xclip)_text_model")
_READS_HIGHEST = re.compile(r"(owlvit|owlv2|sam3_lite_text)(_text_model)?|whisper")
# These keys name files of the old vocabulary, or code, and neither is carried along.
_STALE = re.compile(r"auto_map|(merges|special_tokens_map|(fast_)?tokenizer|vocab)_files?")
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


def sections(config: Config, kind: str = "") -> Iterator[tuple[str, Config]]:
    """A config and those nested in it, each with its model type, stated or implied."""
    kind = str(config.get("model_type") or kind)
    yield kind, config
    for key, value in config.items():
        if isinstance(value, dict) and key not in LABEL_KEYS and not ID_KEY.fullmatch(key):
            implied = _defaults(kind).get(key.removesuffix("_dict"), "")
            yield from sections(value, implied)


def vocabulary_sizes(config: Config) -> list[int]:
    """The distinct numbers of embedding rows that a config states, the main one first."""
    keys = ("vocab_size", "decoder_vocab_size", "src_vocab_size", "tgt_vocab_size")
    parts = sorted(sections(config), key=lambda each: each[1] is not config.get("text_config"))
    sizes = (part.get(key) for _, part in parts for key in keys)
    return list(dict.fromkeys(size for size in sizes if type(size) is int))


def named_tokens(checkpoint: Checkpoint) -> dict[str, list[AddedToken]]:
    """What transformers calls `eos_token`, `additional_special_tokens` and so on, in its order."""
    stored, named = settings_in({name: checkpoint.json(name) for name in ROLE_FILES[:2]}), {}
    singles = [*_ROLES, *(key for key in stored if key.endswith("_token"))]
    several = ["extra_special_tokens", *(key for key in stored if key.endswith("_special_tokens"))]
    for key in singles + several:
        value = stored.get(key, "")
        value = list(value.values()) if key in several and isinstance(value, dict) else value
        named[key] = [
            AddedToken(0, token) if isinstance(token, str) else AddedToken.declared(0, token)
            for token in filter(spelling, value if isinstance(value, list) else [value])
        ]
    return named


def with_named_tokens(spec: TokenizerSpec) -> TokenizerSpec:
    """With the tokens that only the settings name, which transformers appends."""
    late: dict[str, AddedToken] = {}
    for token in chain(*named_tokens(spec.checkpoint or NO_FILES).values()):
        if token.content not in spec.token_to_id:
            id = len(spec.token_to_id) + len(late)
            late.setdefault(token.content, replace(token, id=id, special=True))
    return spec.with_added(list(late.values()))


def with_lowercase(spec: TokenizerSpec) -> TokenizerSpec:
    """With the step that sentence-transformers puts first under `do_lower_case`."""
    checkpoint, own = spec.checkpoint or NO_FILES, spec.pipeline
    settings = map(checkpoint.json, checkpoint.present("sentence_*_config.json"))
    if any(s.get("do_lower_case") for s in settings) and own.normalize("A") != own.normalize("a"):
        return spec.with_steps([steps.plain("Lowercase"), *own.normalizers], own.decoders)
    return spec


def standalone_settings(spec: TokenizerSpec, configs: Configs) -> Config:
    """A tokenizer_config.json that also says what transformers would take from the other files."""
    settings, config = settings_in(configs), configs.get("config.json", {})
    by_type = (name for name in CLASSES if config.get("model_type") in CLASSES[name]["types"])
    name = settings.get("tokenizer_class") or config.get("tokenizer_class") or next(by_type, None)
    name, roles = name or PLAIN_CLASS, Roles.of(spec, configs)
    by_id = {"eos_token": roles.eos_id, "pad_token": roles.pad_id}
    implied = {key: spec.id_to_token[id] for key, id in by_id.items() if id in spec.special_ids}
    defaults = CLASSES.get(str(name).removesuffix("Fast"), {}).get("tokens", {})
    implied |= {key: text for key, text in defaults.items() if text in spec.token_to_id}
    return implied | settings | {"tokenizer_class": name}


def full_config(checkpoint: Checkpoint, rows: int | None = None) -> Config:
    """config.json as transformers reads it. `rows` is the embedding's size, if that is known."""
    config = checkpoint.json("config.json")
    stated = next(iter(vocabulary_sizes(config)), None)
    for part, kind in _defaults(config.get("model_type")).items() if stated is None else ():
        if config.get(part) is None and "vocab_size" in _defaults(kind):
            raise ConfigError(
                f"{Place(checkpoint.name)}: config.json has no {part}, so its size and token IDs "
                f"are left to defaults. Write {part} out, or give the tokenizer.json alone."
            )
    if not 0 <= (stated or 0) <= _MOST_ROWS:
        raise ConfigError(f"{Place(checkpoint.name)}: vocab_size is {stated}. Mend config.json.")
    full = with_defaults(config, stated or rows)
    return full | {"vocab_size": rows} if config and rows and not vocabulary_sizes(full) else full


def needed_ids(spec: TokenizerSpec, rows: int = 0) -> dict[int, str]:
    """The tokens that the configs beside a tokenizer name, each with the first key that does.

    An ID without a token is refused if the model has a row for it, or will have among its `rows`.
    """
    checkpoint = spec.checkpoint or NO_FILES
    config = full_config(checkpoint)
    rows = max([rows, *vocabulary_sizes(checkpoint.json("config.json"))[:1]])
    configs = (config if name == "config.json" else checkpoint.json(name) for name in CONFIGS)
    found = [pair for each in configs for pair in token_ids(each, checkpoint)]
    for key, tokens in named_tokens(checkpoint).items():
        found += [(spec.token_to_id.get(token.content, -1), key) for token in tokens]
    for id, key in list(found):
        if id not in spec.id_to_token and 0 <= id < rows:
            raise ConfigError(
                f"{Place(checkpoint.name)}: {key} is {id}, a row of the model for which the "
                "tokenizer has no token. Add the token, or give the tokenizer.json alone."
            )
        if id in spec.id_to_token and key.endswith("_offset"):
            # The model adds a code to it, so the run must stay whole.
            found += [(later, key) for later in spec.id_to_token if later > id]
    for kind, part in sections(config):
        pad = part.get("pad_token_id")
        if _POSITIONS_FOLLOW_PAD.fullmatch(kind) and type(pad) is int:
            found += [(id, "the place of pad_token_id") for id in spec.id_to_token if id < pad]
    return {id: key for id, key in reversed(found) if id in spec.id_to_token}


def check_room(spec: TokenizerSpec, added: int) -> None:
    """Refuse new IDs after the last if the configs already give them a meaning."""
    needed_ids(spec, len(spec.id_to_token) + added)
    kind = reads_last_ids(spec)
    if kind and kind != "sam3_lite_text":  # that whole detector does not read the pooled output
        raise ConfigError(
            f"A model of the type {kind} gives the highest IDs a meaning, so there is no place for "
            "new tokens. To grow the tokenizer alone, give its tokenizer.json."
        )


def reads_last_ids(spec: TokenizerSpec) -> str | None:
    """The model's type, if it gives the highest IDs a meaning whichever tokens have them."""
    parts = sections((spec.checkpoint or NO_FILES).json("config.json"))
    return next((kind for kind, _ in parts if _READS_HIGHEST.fullmatch(kind)), None)


def rewrite_configs(
    spec: TokenizerSpec, new: TokenizerSpec, old_rows: int, new_rows: int
) -> dict[str, bytes]:
    """The configs for the new tokenizer, by file name."""
    checkpoint, ids, size = spec.checkpoint or NO_FILES, new.token_to_id, len(new.id_to_token)
    new_ids = {old: ids[text] for old, text in spec.id_to_token.items() if text in ids}
    names = checkpoint.present(*CONFIGS) + [SETTINGS] * bool(checkpoint.settings)
    configs = {name: renumbered(checkpoint.json(name), new_ids, checkpoint) for name in names}
    if "config.json" in configs:
        full = full_config(checkpoint, old_rows)
        config = renumbered(full, new_ids, checkpoint)
        for kind, part in sections(config):
            for key in filter(is_size, part.keys() - checkpoint.copy_keys) if old_rows else ():
                if part[key] == old_rows:
                    part[key] = new_rows
                elif type(part[key]) is int and len(spec.id_to_token) <= part[key] < old_rows:
                    part[key] = size  # such as `unpadded_vocab_size`
            ends_at_highest = _MAY_END_AT_HIGHEST.fullmatch(kind) and part.get("eos_token_id") == 2
            if ends_at_highest and size > len(spec.id_to_token):  # which is now a new token
                part["eos_token_id"] = max(Roles.of(spec, {}).closing or spec.id_to_token)
        configs["config.json"] = without_defaults(config, checkpoint.json("config.json"), full)
    for _, part in chain(*map(sections, configs.values())):
        for key in list(filter(_STALE.fullmatch, part)):
            del part[key]

    if not {"config.json", SETTINGS} & configs.keys():
        configs[SETTINGS] = {"tokenizer_class": PLAIN_CLASS}
        if spec.unk_id in spec.special_ids:  # naming an ordinary token would make it an added one
            configs[SETTINGS]["unk_token"] = spec.model.unk_token
    settings = configs.get(SETTINGS, {})
    if "vocab_size" in settings:
        settings["vocab_size"] = size
    if added := settings.get("added_tokens_decoder"):
        settings["added_tokens_decoder"] = {str(ids[t["content"]]): t for t in added.values()}
    if tokens := checkpoint.json("added_tokens.json"):
        configs["added_tokens.json"] = {text: ids[text] for text in tokens if text in ids}
    return {name: to_json(config) for name, config in configs.items()}


def to_json(config: Mapping[str, Any]) -> bytes:
    """A config as transformers lays it out."""
    text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")


def _defaults(kind: object) -> Config:
    return dict(MODEL_TYPES.get(str(kind), {}))


def with_defaults(config: Mapping[str, Any], size: int | None, kind: str = "") -> Config:
    """The config with its implied IDs, and with `size`, or else the default, as `vocab_size`."""
    defaults = _defaults(config.get("model_type") or kind)
    full = dict(config)
    parts = _parts(config)
    for key in parts:
        full[key] = with_defaults(config[key], size, defaults.get(key.removesuffix("_dict"), ""))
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


def without_defaults(new: Config, stated: Config, full: Config) -> Config:
    """`new`, which was made from `full`, without the implied values that are still right."""
    return {
        key: without_defaults(value, stated[key], full[key]) if key in _parts(new) else value
        for key, value in new.items()
        if key in stated or value != full.get(key)
    }


def _parts(config: Mapping[str, Any]) -> list[str]:
    """CLIP's `text_config_dict`, with its own defaults, overrides `text_config`."""
    return [key for key in (*TEXT_PARTS, "text_config_dict") if isinstance(config.get(key), dict)]
