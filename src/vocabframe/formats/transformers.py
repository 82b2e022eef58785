"""The older files of transformers: vocab.txt, and vocab.json with merges.txt.

They hold tokens alone. How text is cut and framed follows from the class that the configs name.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vocabframe.errors import ConfigError, Place, notify
from vocabframe.formats import splits
from vocabframe.formats.base import Configured
from vocabframe.show.text import quote
from vocabframe.tokenizer import building, steps
from vocabframe.tokenizer.checkpoint import Checkpoint, read_text
from vocabframe.tokenizer.entries import AddedToken, Json
from vocabframe.tokenizer.roles import ROLE_FILES, settings_in, spelling
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER

WORDS, TOKENS, MERGES = "vocab.txt", "vocab.json", "merges.txt"
_END = dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>")
_BERT = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
_ROBERTA = {f"{role}_token": f"<{role}>" for role in ("unk", "pad", "mask")}
_ROBERTA |= {"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>"}


@dataclass(frozen=True)
class Family:
    """Classes of transformers that use a file's IDs as they stand, and in one way."""

    format: str
    names: str  # of the classes without "Tokenizer", and of the model types, in small letters
    defaults: Mapping[str, Any] = field(default_factory=dict)
    has_cls: bool = False  # a text stands between CLS and SEP
    pattern: str = splits.GPT2

    def settings(self, checkpoint: Checkpoint) -> Json:
        return {**self.defaults, **settings_in({n: checkpoint.json(n) for n in ROLE_FILES[:2]})}

    def frame(self, settings: Json, known: Collection[str]) -> tuple[list[str], list[str]]:
        """The tokens before a text, and those after it."""
        roles = ["cls", "sep"] if self.has_cls else ["bos", "eos"]
        opening, closing = (
            [text] * (text in known and bool(self.has_cls or settings.get(f"add_{role}_token")))
            for role in roles
            for text in [spelling(settings.get(f"{role}_token"))]
        )
        return opening, closing


_ROBERTAS = Family(TOKENS, "roberta bart longformer led", _ROBERTA, has_cls=True)
# Others, such as XLM-R, ALBERT and CLIP, renumber the tokens or treat text in ways of their own.
_FAMILIES = (
    Family("sentencepiece", "pretrained tokenizersbackend"),
    Family(
        "sentencepiece",
        "llama codellama mistral mixtral gemma gemma2 gemma3 gemma3text",
        {"add_bos_token": True},
    ),
    Family("sentencepiece", "t5 mt5", {"add_eos_token": True, "extra_ids": 100}),
    Family(
        WORDS,
        "bert distilbert electra mobilebert convbert squeezebert layoutlm lxmert ernie",
        _BERT,
        has_cls=True,
    ),
    Family(TOKENS, "gpt2 gptj gptneo gptbigcode opt codegen phi starcoder2", _END),
    _ROBERTAS,
    Family(TOKENS, "qwen2 qwen3", _END | {"bos_token": None}, pattern=splits.QWEN2),
)


def family_of(checkpoint: Checkpoint, format: str) -> Family:
    """The first of its format, if the configs name no class."""
    config = checkpoint.json("config.json")
    named = checkpoint.json("tokenizer_config.json").get("tokenizer_class")
    named = named or config.get("tokenizer_class") or config.get("model_type")
    name = re.sub(r"tokenizer(fast)?$|[_-]", "", str(named).lower())
    for family in _FAMILIES:
        if family.format == format and (not named or name in family.names.split()):
            return family
    raise ConfigError(
        f"{Place(checkpoint.name)} has no tokenizer.json, and {named} may number or cut text "
        f"otherwise than {checkpoint.tokenizer_file.name} says. Load it in transformers and call "
        "save_pretrained() to make one; or for a .model's own IDs, name the file alone."
    )


def _with_configs(checkpoint: Checkpoint) -> tuple[Checkpoint, bool]:
    """These files mean little without their configs, so those are read even for one named alone."""
    beside = replace(checkpoint, folder=checkpoint.tokenizer_file.parent)
    return beside, bool(beside.present("tokenizer_config.json", "config.json"))


def _added(checkpoint: Checkpoint, settings: Json, vocab: Mapping[str, int]) -> list[AddedToken]:
    """The declared tokens, and those of the vocabulary that have a role."""
    named = [value for key, value in settings.items() if key.endswith("_token")]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        named += settings[key] if isinstance(settings.get(key), list) else []
    added = {}
    for token in named:
        if (text := spelling(token)) in vocab:
            fields = token if isinstance(token, dict) else {"content": text, "normalized": False}
            added[text] = AddedToken.declared(vocab[text], fields | {"special": True})
    for token in checkpoint.declared_tokens():
        is_named = token.content in map(spelling, named)
        added[token.content] = replace(token, special=token.special or is_named)
    return list(added.values())


def read_words(checkpoint: Checkpoint) -> Configured:
    path = checkpoint.tokenizer_file
    checkpoint, has_configs = _with_configs(checkpoint)
    family = family_of(checkpoint, WORDS)
    settings = family.settings(checkpoint)
    vocab: dict[str, int] = {}
    for id, text in enumerate(re.split(r"\r?\n", read_text(path).removesuffix("\n").rstrip("\r"))):
        if text in vocab:  # transformers takes the later one
            vocab[f"{text} (repeated as {id})"] = vocab[text]
        vocab[text] = id
    for role in ("unk", "cls", "sep"):
        if (text := spelling(settings[f"{role}_token"])) not in vocab:
            raise ValueError(f"it has no line {quote(text)}")
    rows = checkpoint.json("config.json").get("vocab_size")
    if type(rows) is int and len(vocab) + len(checkpoint.declared_tokens()) < rows - 128:
        raise ValueError(f"it has {len(vocab):,} lines for the model's {rows:,} rows")
    if not has_configs:
        words = (text for text in vocab if not re.fullmatch(r"\[.*\]|<.*>", text))
        settings["do_lower_case"] = not any(re.search("[A-Z]", text) for text in words)
        case = "uncased" if settings["do_lower_case"] else "cased"
        notify("assumed", f"{Place(path)} has no config beside it, and its tokens look {case}")
        settings["tokenizer_class"] = "BertTokenizer"
    normalizer = steps.bert_normalizer(
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        chinese=settings.get("tokenize_chinese_chars", True),
    )
    added, unk = _added(checkpoint, settings, vocab), spelling(settings["unk_token"])
    return Configured(
        bert_like(building.wordpiece(vocab, unk), added, family.frame(settings, vocab), normalizer),
        settings,
    )


def bert_like(
    model: Json,
    added: list[AddedToken],
    frame: tuple[list[str], list[str]],
    normalizer: steps.Step,
) -> TokenizerSpec:
    """BERT's pipeline."""
    return building.new_tokenizer(
        model,
        added,
        opening=frame[0],
        closing=frame[1],
        normalizers=[normalizer],
        pre_tokenizers=[steps.BERT_WORDS],
        decoders=[steps.JOIN_WORDPIECES],
    )


def read_merges(checkpoint: Checkpoint) -> Configured:
    checkpoint, has_configs = _with_configs(checkpoint)
    if lacking := {TOKENS, MERGES} - set(checkpoint.present(TOKENS, MERGES)):
        raise ValueError(f"its {min(lacking)} should lie beside it")
    family, vocab = family_of(checkpoint, TOKENS), checkpoint.json(TOKENS)
    settings, path = family.settings(checkpoint), checkpoint.path(MERGES)
    if "Ġ" not in vocab or any(text.endswith("</w>") for text in list(vocab)[:1000]):
        raise ConfigError(
            f"{Place(checkpoint.path(TOKENS))} does not spell bytes as GPT-2 does. "
            "Load it in transformers and call save_pretrained() to make a tokenizer.json."
        )
    lines = read_text(path).splitlines()
    merges = [line.split(" ") for line in lines[lines[0].startswith("#version") :] if line]
    for pair in merges:
        if len(pair) != 2 or any(type(vocab.get(t)) is not int for t in (*pair, "".join(pair))):
            raise ValueError(f"{quote(' '.join(pair))} is no merge of two tokens in {TOKENS}")
    if not has_configs:
        family = _ROBERTAS if {"<s>", "</s>", "<mask>"} <= vocab.keys() else family
        name = "RobertaTokenizer" if family.has_cls else "GPT2Tokenizer"
        settings = family.settings(checkpoint) | {"tokenizer_class": name}
        notify("assumed", f"{Place(path)} has no config beside it, so it is read as {name} would")
    added = _added(checkpoint, settings, vocab)
    made = {*map("".join, merges), *BYTE_OF_CHARACTER}
    for text in sorted(vocab.keys() - made - {token.content for token in added}):
        if any(text[:at] in made and text[at:] in made for at in range(1, len(text))):
            raise ValueError(f"no merge makes the token {quote(text)}")
    opening, closing = family.frame(settings, {*vocab, *(token.content for token in added)})
    spec = building.new_tokenizer(
        building.bpe(vocab, merges),
        added,
        opening=opening,
        closing=closing,
        normalizers=[] if family.pattern == splits.GPT2 else [steps.NFC],
        pre_tokenizers=splits.pre_tokenizers(
            (family.pattern,), bool(settings.get("add_prefix_space"))
        ),
        decoders=[steps.byte_level()],
    )
    return Configured(spec, settings)
