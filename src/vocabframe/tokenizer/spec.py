"""The one wrapper of a Hugging Face tokenizer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from vocabframe.engine import cuts
from vocabframe.errors import ConfigError, Place
from vocabframe.formats.locating import Checkpoint, read_text
from vocabframe.settings import StrPath
from vocabframe.tokenizer import exact_json, superwords
from vocabframe.tokenizer.pipeline import (
    check_shape,
    cuts_at_spaces,
    drops_blanks,
    phrase_split,
    steps,
)
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, BYTE_TEXTS, FALLBACK_BYTES, whole


@dataclass(frozen=True, eq=False, repr=False)
class TokenizerSpec:
    """A tokenizer. Make one with `TokenizerSpec.load` or `TokenizerSpec.from_json`."""

    text: str  # of tokenizer.json
    document: Mapping[str, Any]  # the same, parsed
    tokenizer: Tokenizer  # with truncation, padding and dropout switched off
    checkpoint: Checkpoint | None = None

    @classmethod
    def from_json(cls, text: str, checkpoint: Checkpoint | None = None) -> TokenizerSpec:
        """Read the text of a `tokenizer.json`."""
        try:
            # The library also takes lists for objects, which nothing else reads as it does.
            document = exact_json.loads(text)
            check_shape(document)
            tokenizer = Tokenizer.from_str(text)
            if _part_twins_of_unk(document["model"]):
                tokenizer = Tokenizer.from_str(exact_json.dumps(document))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # some faults come as a Rust panic, which is no Exception
            where = Place(checkpoint.tokenizer_file) if checkpoint else "The text"
            kind = "tokenizer" if checkpoint and checkpoint.settings else "tokenizer.json"
            raise ConfigError(
                f"{where} is not a {kind} that tokenizers can load: {error}"
            ) from None
        tokenizer.no_truncation()
        tokenizer.no_padding()
        if getattr(tokenizer.model, "dropout", None):
            tokenizer.model.dropout = None
        return cls(text, document, tokenizer, checkpoint)

    @classmethod
    def load(
        cls, source: StrPath, revision: str | None = None, pat_str: str | None = None
    ) -> TokenizerSpec:
        """Load a tokenizer of any format from a name on the hub, a folder or a file."""
        from vocabframe.formats.formats import load_tokenizer  # its readers build on this class

        return load_tokenizer(source, revision, pat_str)

    @classmethod
    def at(cls, checkpoint: Checkpoint, text: str | None = None) -> TokenizerSpec:
        """With the tokens that its configs add. `text` stands in for a file of another format."""
        spec = cls.from_json(text or read_text(checkpoint.tokenizer_file), checkpoint)
        # transformers appends these on loading, and the model has rows for them.
        late = [t for t in checkpoint.declared_tokens() if t["content"] not in spec.token_to_id]
        return spec.with_added(late)

    def with_added(self, tokens: list[dict[str, Any]]) -> TokenizerSpec:
        if not tokens:
            return self
        added = [*self.document.get("added_tokens", []), *tokens]
        text = exact_json.dumps({**self.document, "added_tokens": added})
        return self.from_json(text, self.checkpoint)

    def with_markers_as_text(self) -> TokenizerSpec:
        """A copy to which a special token's spelling is just text, which no file can say."""
        return _revived(self.text, self.checkpoint, True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _revived, (self.text, self.checkpoint, self.tokenizer.encode_special_tokens)

    @cached_property
    def tokenizer_id(self) -> str:
        """The SHA-256 of `tokenizer.json`, which ties saved counts to it."""
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def model_type(self) -> str:
        """BPE, WordPiece, Unigram or WordLevel. Older files do not say, so the library is asked."""
        return type(self.tokenizer.model).__name__

    @cached_property
    def token_to_id(self) -> Mapping[str, int]:
        """Every token in its own spelling, added ones too, in the order of the IDs."""
        return dict(sorted(self.tokenizer.get_vocab().items(), key=itemgetter(1)))

    @cached_property
    def id_to_token(self) -> Mapping[int, str]:
        """The inverse of `token_to_id`."""
        tokens = {token_id: token for token, token_id in self.token_to_id.items()}
        if len(tokens) < len(self.token_to_id):
            shared = next(i for token, i in self.token_to_id.items() if tokens[i] != token)
            raise ConfigError(f"The tokenizer gives ID {shared} to several tokens. Renumber them.")
        return tokens

    @cached_property
    def added_ids(self) -> frozenset[int]:
        """Tokens that are matched in the text before the model sees it."""
        return frozenset(self.tokenizer.get_added_tokens_decoder())

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The added tokens that are marked special."""
        added = self.tokenizer.get_added_tokens_decoder()
        return frozenset(token_id for token_id, token in added.items() if token.special)

    @cached_property
    def unk_id(self) -> int | None:
        """The token for unknown text, if the model has one."""
        model = self.document["model"]
        if self.model_type == "Unigram":
            unk_id: int | None = model.get("unk_id")
            return unk_id
        return self.token_to_id.get(model.get("unk_token"))

    @cached_property
    def prefix(self) -> str:
        """The mark on a piece that continues a word, such as `##`."""
        return self.document["model"].get("continuing_subword_prefix") or ""

    @cached_property
    def suffix(self) -> str:
        """The mark on a piece that ends a word, such as `</w>`."""
        return self.document["model"].get("end_of_word_suffix") or ""

    @cached_property
    def byte_level(self) -> bool:
        """Whether tokens spell bytes (`Ġthe`) rather than characters."""
        return any(step.get("type") == "ByteLevel" for step in self._input_steps)

    @cached_property
    def byte_ids(self) -> frozenset[int]:
        """The byte alphabet or the fallback bytes (`<0xE9>`), with which any text is spelled."""
        tokens: list[str] = []
        if self.byte_level:
            tokens += [
                prefix + character + suffix
                for character in BYTE_OF_CHARACTER
                for prefix in ("", self.prefix)
                for suffix in ("", self.suffix)
            ]
        if self.document["model"].get("byte_fallback"):
            # A Harris vocabulary has each ASCII byte only as its character.
            pairs = zip(FALLBACK_BYTES, BYTE_TEXTS, strict=True)
            tokens += [byte if byte in self.token_to_id else text for byte, text in pairs]
        return frozenset(self.token_to_id[token] for token in tokens if token in self.token_to_id)

    @cached_property
    def decoded(self) -> Mapping[int, str | None]:
        """The text each token stands for: `Ġthe` and `▁the` are " the", and `##ing` is "ing".

        None for a token whose bytes are only a part of a character.
        """
        return {i: self._decode(token, i) for i, token in self.id_to_token.items()}

    @cached_property
    def cut(self) -> cuts.Cut | None:
        """Where a text may be cut to be encoded in pieces."""
        if self.has_superwords:
            added = self.document.get("added_tokens") or []
            return superwords.cut_for(self._spelled, added)
        return cuts.BEFORE_SPACES if cuts_at_spaces(self.document, self.normalize) else None

    @cached_property
    def has_superwords(self) -> bool:
        """If so, `cut` has the ends of lines and only some of the spaces."""
        return phrase_split(self.document) is not None

    @cached_property
    def is_spanned(self) -> Callable[[str, int], bool]:
        """Whether a token of this byte-level BPE could lie across a place in a text."""
        return superwords.spanning(self._spelled)

    @property
    def _spelled(self) -> list[bytes]:
        tokens = self.document["model"]["vocab"]
        added = [self.id_to_token[id].encode() for id in self.added_ids]
        return added + [bytes(BYTE_OF_CHARACTER.get(c, 0) for c in token) for token in tokens]

    @property
    def chunking(self) -> cuts.Cut:
        """The finest such rule, since shorter chunks repeat more."""
        return cuts.BEFORE_EACH_SPACE_AND_LF if self.drops_blanks else self.cut or cuts.NOWHERE

    @cached_property
    def drops_blanks(self) -> bool:
        """Whether a text may even be cut before every U+0020 and line feed."""
        return drops_blanks(self.document, self.normalize)

    def normalize(self, text: str) -> str:
        """The text as the pre-tokenizer gets it."""
        normalizer = self.tokenizer.normalizer
        return text if normalizer is None else normalizer.normalize_str(text)

    def encode(self, text: str) -> list[int]:
        """The IDs of a text, without those that the post-processor would put around it."""
        return self.encode_all([text])[0]

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """`encode` for many texts."""
        try:
            encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        except Exception as error:  # tokenizers raises nothing narrower
            raise ConfigError(
                f"The tokenizer cannot encode this text: {error}. The text must be valid Unicode, "
                "and a tokenizer that lacks some of its characters needs an unknown token."
            ) from None
        return [encoding.ids for encoding in encodings]

    def encode_flat(self, texts: list[str]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """The IDs of all the texts, and where each text's begin and the last one's end."""
        rows = self.encode_all(texts)
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
        return np.fromiter(chain.from_iterable(rows), np.uint32, offsets[-1]), offsets

    @cached_property
    def _input_steps(self) -> list[Mapping[str, Any]]:
        return steps(self.document.get("normalizer")) + steps(self.document.get("pre_tokenizer"))

    @cached_property
    def _space_mark(self) -> str:
        for step in self._input_steps:
            if step.get("type") == "Metaspace":
                return str(step["replacement"])
            if step.get("type") == "Replace" and step["pattern"].get("String") == " ":
                return str(step["content"]) or " "
        return " "

    def _decode(self, token: str, token_id: int) -> str | None:
        if token_id in self.byte_ids and token in FALLBACK_BYTES:
            return whole(bytes([FALLBACK_BYTES.index(token)]))
        if token_id in self.added_ids and token_id not in self.byte_ids:
            return token
        token = token.removeprefix(self.prefix) or token
        token = token.removesuffix(self.suffix) or token
        if not self.byte_level:
            return token.replace(self._space_mark, " ")
        if not BYTE_OF_CHARACTER.keys() >= set(token):
            return token
        return whole(bytes(map(BYTE_OF_CHARACTER.__getitem__, token)))


def _part_twins_of_unk(model: dict[str, Any]) -> bool:
    """Rename the later pieces of a Unigram that are spelled as its unk, and would take its name."""
    if (unk_id := model.get("unk_id")) is None or not isinstance(pieces := model["vocab"], list):
        return False
    twins = [i for i in range(unk_id + 1, len(pieces)) if pieces[i][0] == pieces[unk_id][0]]
    for twin in twins:
        pieces[twin][0] += f" (repeated as {twin})"
    return bool(twins)


def _revived(text: str, checkpoint: Checkpoint | None, markers_as_text: bool) -> TokenizerSpec:
    spec = TokenizerSpec.from_json(text, checkpoint)
    spec.tokenizer.encode_special_tokens = markers_as_text
    return spec
