"""The typed model of a tokenizer. Only this package knows the JSON of `tokenizer.json`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from vocabframe.corpus.batches import as_texts
from vocabframe.engine import cuts
from vocabframe.errors import ConfigError, Place, VocabframeError
from vocabframe.settings import identity
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.checkpoint import Checkpoint
from vocabframe.tokenizer.entries import AddedToken, Json, Model, Pair, with_vocabulary
from vocabframe.tokenizer.limits import check_limits
from vocabframe.tokenizer.pipeline import Pipeline, renumbered, sequence, steps
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, BYTE_TEXTS, FALLBACK_BYTES, whole
from vocabframe.tokenizer.steps import Step
from vocabframe.tokenizer.superwords import Spans

_REPEATED = " (repeated as "
_MOST_IDS = 2**26  # for arrays by ID
_QUICK_TO_LOAD = 2**13  # entries
UNSPELLED = "\U0010ffff\ufdd0"  # noncharacters, which no text for interchange holds


@dataclass(frozen=True, eq=False, repr=False)
class TokenizerSpec:
    """A tokenizer. `formats.load_tokenizer` opens one, and `building` makes a new one."""

    text: str  # of tokenizer.json
    model: Model
    added: tuple[AddedToken, ...]  # by ID
    pipeline: Pipeline
    markers_as_text: bool = False  # a special token's spelling is just text, which no file can say
    checkpoint: Checkpoint | None = None
    hidden: frozenset[str] = frozenset()  # entries that the model may not choose

    @classmethod
    def from_json(cls, text: str, checkpoint: Checkpoint | None = None) -> Self:
        """Read the text of a `tokenizer.json`, and check that tokenizers can load it."""
        return cls.parse(text, checkpoint).checked()

    @classmethod
    def parse(cls, text: str, checkpoint: Checkpoint | None = None) -> Self:
        """`from_json`, but the library checks the text only when it is first needed."""
        with _loading(checkpoint):
            return cls(text, *_parts(_parsed(text)), checkpoint=checkpoint)

    @classmethod
    def of_document(cls, document: Json) -> Self:
        """For JSON that this package wrote."""
        return cls(exact_json.dumps(document) + "\n", *_parts(document))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The library's, built on first use, with truncation, padding and dropout switched off."""
        is_changed = self.hidden or pc.any(pc.match_substring(self.model.arrow, _REPEATED)).as_py()
        with _loading(self.checkpoint):
            text = exact_json.dumps(_parsed(self.text, self.hidden)) if is_changed else self.text
            tokenizer = Tokenizer.from_str(text)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        if getattr(tokenizer.model, "dropout", None):
            tokenizer.model.dropout = None
        tokenizer.encode_special_tokens = self.markers_as_text
        return tokenizer

    def checked(self) -> Self:
        """Itself, once the library has loaded it. A large model is checked only when it is used."""
        with _loading(self.checkpoint):
            _ = self.tokenizer if len(self.model) < _QUICK_TO_LOAD else self.pipeline.library
        return self

    def with_entries(
        self,
        texts: Iterable[str],
        merges: Iterable[Pair] | None = None,
        scores: Mapping[str, float] | None = None,
    ) -> TokenizerSpec:
        """The same tokenizer with `texts` as its tokens, numbered from 0.

        Added tokens stay, and follow `texts` if they are not among them. Whatever names a token
        gets its new ID. Without `merges`, those remain whose three tokens do. A piece that is not
        in `scores` keeps its score to the last digit, or has the lowest if it had none.
        """
        added = [token.content for token in self.added]
        ids = {text: id for id, text in enumerate(dict.fromkeys(chain(texts, added)))}
        # tokenizers puts the added tokens that a model lacks after its entries, so only the last
        # ones can stay outside it.
        outside = [text for text in added if text not in self.model.vocab]
        inner = dict(ids)
        while outside and ids[outside[-1]] == len(inner) - 1:
            del inner[outside.pop()]
        document = _parsed(self.text)
        model = with_vocabulary(document["model"], self.model, inner, merges, scores or {})
        tokens = [vars(replace(token, id=ids[token.content])) for token in self.added]
        new_ids = {id: ids[self.id_to_token[id]] for id in self.named_ids}
        for stage in document.keys() & {"padding", "post_processor"}:
            document[stage] = renumbered(document[stage], new_ids.get)
        with _loading(None):
            return TokenizerSpec.of_document(document | {"model": model, "added_tokens": tokens})

    def with_added(self, tokens: Sequence[AddedToken]) -> Self:
        """With further added tokens."""
        if not tokens:
            return self
        document = _parsed(self.text)
        document["added_tokens"] = [*document.get("added_tokens", []), *map(vars, tokens)]
        return self._with_document(document)

    def with_steps(self, normalizers: Sequence[Step], decoders: Sequence[Step]) -> Self:
        """With these in place of its own. One that has no decoder gets none."""
        document, own = _parsed(self.text), self.pipeline
        if list(normalizers) != own.normalizers:
            document["normalizer"] = sequence("normalizers", list(normalizers))
        if own.decoder and list(decoders) != own.decoders:
            document["decoder"] = sequence("decoders", list(decoders))
        return self._with_document(document)

    def _with_document(self, document: Json) -> Self:
        with _loading(self.checkpoint):
            model, added, pipeline = _parts(document)
        text = exact_json.dumps(document)
        return replace(self, text=text, model=model, added=added, pipeline=pipeline)

    def with_model(self, model: Json) -> TokenizerSpec:
        """For encoding alone: its added tokens and its way to words, before another model."""
        document = {name: getattr(self.pipeline, name) for name in ("normalizer", "pre_tokenizer")}
        added = [
            vars(t) | {"content": UNSPELLED * (t.content in self.hidden) + t.content}
            for t in self.added
        ]
        document = {**document, "added_tokens": added, "model": model}
        return replace(self.of_document(document), markers_as_text=self.markers_as_text)

    def with_markers_as_text(self) -> Self:
        return replace(self, markers_as_text=True)

    def without_marker_pieces(self) -> Self:
        """For encoding alone: if markers are text, a tokenizer whose model takes them so too.

        T5's model has `</s>` among its pieces, and would choose it like any other. In BPE a special
        token that merges make is a part of other tokens, and so has to stay.
        """
        if not self.markers_as_text or self.model.type == "BPE":
            return self
        markers = self.model.find(token.content for token in self.added if token.special)
        return replace(self, hidden=frozenset(markers) - {self.model.unk_token})

    def same_as(self, other: TokenizerSpec) -> bool:
        """Whether the two files state one tokenizer, however each is laid out."""
        ours, theirs = ((s.token_to_id, s.rules, s.pipeline.padding) for s in (self, other))
        return ours == theirs

    @property
    def rules(self) -> Json:
        """All that decides its IDs but the entries, as the library writes it."""
        document = json.loads(self.tokenizer.to_str())
        model = document["model"]
        lists = {"merges": model.pop("merges", None), "added_tokens": document["added_tokens"]}
        if isinstance(vocab := model.pop("vocab"), list):
            # The library's reading of a float may be off in the last digit.
            scores = (score for id, (_, score) in enumerate(vocab) if id not in self.added_ids)
            lists["scores"] = [f"{score:.9g}" for score in scores]
        digests = {k: f"{len(v):,}, hash {identity({k: v})[:16]}" for k, v in lists.items() if v}
        stages = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
        return {name: document[name] for name in stages} | digests | {"model": model}

    def __reduce__(self) -> tuple[Any, ...]:
        flags = {"markers_as_text": self.markers_as_text, "hidden": self.hidden}
        return TokenizerSpec.parse, (self.text, self.checkpoint), flags

    @cached_property
    def tokenizer_id(self) -> str:
        """The SHA-256 of `tokenizer.json`, which ties saved counts to it."""
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def model_type(self) -> str:
        """BPE, WordPiece, Unigram or WordLevel."""
        return self.model.type

    @cached_property
    def token_to_id(self) -> Mapping[str, int]:
        """Every token in its own spelling, added ones too, in the order of the IDs."""
        ids = dict(zip(self.model.texts.to_list(), self.model.ids.tolist(), strict=True))
        ids |= {token.content: token.id for token in self.added}
        return dict(sorted(ids.items(), key=itemgetter(1)))

    @cached_property
    def id_to_token(self) -> Mapping[int, str]:
        """The inverse of `token_to_id`."""
        tokens = {token_id: token for token, token_id in self.token_to_id.items()}
        if len(tokens) < len(self.token_to_id):
            shared = next(i for token, i in self.token_to_id.items() if tokens[i] != token)
            raise ConfigError(f"The tokenizer gives ID {shared} to several tokens. Renumber them.")
        return tokens

    @cached_property
    def size(self) -> int:
        """One more than the highest ID, since the IDs may have gaps."""
        return len(self.tokens) if self._is_dense else max(self.id_to_token, default=-1) + 1

    @cached_property
    def tokens(self) -> pa.Array:
        """`id_to_token` as an array, in which a gap is empty. It is many times quicker to make."""
        if self._is_dense:
            later = [token.content.encode() for token in self.added if token.id >= len(self.model)]
            order = pl.Series(np.argsort(self.model.ids)).to_arrow()
            return pa.concat_arrays([self.model.arrow.take(order), as_texts(later)])
        if self.size > _MOST_IDS:
            raise ConfigError(
                f"The tokenizer has {len(self.id_to_token):,} tokens, but IDs up to "
                f"{self.size - 1:,}. Renumber them."
            )
        return as_texts([self.id_to_token.get(id, "").encode() for id in range(self.size)])

    @cached_property
    def _is_dense(self) -> bool:
        """Whether the model's entries are distinct, and numbered from 0 without a gap."""
        model = self.model
        is_distinct = model.type != "Unigram" or len(model.arrow.unique()) == len(model)
        return is_distinct and np.array_equal(np.sort(model.ids), np.arange(len(model)))

    @cached_property
    def added_ids(self) -> frozenset[int]:
        """Tokens that are matched in the text before the model sees it."""
        return frozenset(token.id for token in self.added)

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The added tokens that are marked special."""
        return frozenset(token.id for token in self.added if token.special)

    @cached_property
    def unk_id(self) -> int | None:
        """The token for unknown text, if the model has one."""
        unk = self.model.unk_token
        return None if unk is None else self.find([unk]).get(unk)

    @cached_property
    def named_ids(self) -> Mapping[int, str]:
        """The tokens that the padding and the post-processor name, each with which of them does."""
        named: dict[int, str] = {}
        for stage in ("padding", "post_processor"):
            found: list[int] = []
            renumbered(getattr(self.pipeline, stage), found.append)
            if absent := [id for id in found if id not in self.id_to_token]:
                raise ConfigError(
                    f"The tokenizer's {stage} names ID {absent[0]}, which is not in its "
                    "vocabulary. Mend tokenizer.json first."
                )
            named |= dict.fromkeys(found, stage)
        return named

    def find(self, texts: Iterable[str]) -> dict[str, int]:
        """The IDs of those of a few texts that are tokens, without building `token_to_id`."""
        texts = set(texts)
        return self.model.find(texts) | {t.content: t.id for t in self.added if t.content in texts}

    @property
    def prefix(self) -> str:
        """The mark on a piece that continues a word, such as `##`."""
        return self.model.prefix

    @property
    def suffix(self) -> str:
        """The mark on a piece that ends a word, such as `</w>`."""
        return self.model.suffix

    @cached_property
    def byte_level(self) -> bool:
        """Whether tokens spell bytes (`Ġthe`) rather than characters."""
        return "ByteLevel" in self.pipeline.input_kinds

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
        if self.model.byte_fallback:
            # A Harris vocabulary has each ASCII byte only as its character.
            known, pairs = self.find(FALLBACK_BYTES), zip(FALLBACK_BYTES, BYTE_TEXTS, strict=True)
            tokens += [byte if byte in known else text for byte, text in pairs]
        return frozenset(self.find(tokens).values())

    @cached_property
    def decoded(self) -> Mapping[int, str | None]:
        """The text each token stands for: `Ġthe` and `▁the` are " the", and `##ing` is "ing".

        None for a token whose bytes are only a part of a character.
        """
        return {id: whole(self.bytes_of(id)) for id in self.id_to_token}

    def bytes_of(self, id: int) -> bytes:
        """What a token stands for."""
        token = self.id_to_token[id]
        if id in self.byte_ids and token in FALLBACK_BYTES:
            return bytes([FALLBACK_BYTES.index(token)])
        if id in self.added_ids and id not in self.byte_ids:
            return token.encode()
        token = token.removeprefix(self.prefix) or token
        token = token.removesuffix(self.suffix) or token
        if self.byte_level and BYTE_OF_CHARACTER.keys() >= set(token):
            return bytes(map(BYTE_OF_CHARACTER.__getitem__, token))
        return (token if self.byte_level else token.replace(self.pipeline.space_mark, " ")).encode()

    @cached_property
    def cut(self) -> cuts.Cut | None:
        """Where a text may be cut to be encoded in pieces."""
        if self.has_superwords:
            return self.spans.cut
        return cuts.BEFORE_SPACES if self.pipeline.cuts_at_spaces(self.added) else None

    @cached_property
    def has_superwords(self) -> bool:
        """Whether it is like those of `bpe --superwords`. Then `cut` has only some spaces."""
        model, patterns = self.model, self.pipeline.patterns
        is_plain = model.type == "BPE" and not (model.ignore_merges or model.prefix or model.suffix)
        is_bare = self.byte_level and not self.pipeline.normalizers
        return is_plain and is_bare and bool(patterns and patterns.are_phrases)

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.model.texts.to_list(), self.added)

    @property
    def chunking(self) -> cuts.Cut:
        """The finest such rule, since shorter chunks repeat more."""
        return cuts.BEFORE_EACH_SPACE_AND_LF if self.drops_blanks else self.cut or cuts.NOWHERE

    @cached_property
    def drops_blanks(self) -> bool:
        """Whether a text may even be cut before every U+0020 and line feed."""
        return self.pipeline.drops_blanks(self.added)

    def normalize(self, text: str) -> str:
        """The text as the pre-tokenizer gets it."""
        return self.pipeline.normalize(text)

    def pretokens(self, text: str) -> list[str]:
        """The words of a text that holds no added token, as the model gets them."""
        text, splitter = self.normalize(text), self.pipeline.library.pre_tokenizer
        return [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]

    def encode(self, text: str) -> list[int]:
        """The IDs of a text, without those that the post-processor would put around it."""
        return self.encode_all([text])[0]

    def encode_all(self, texts: list[str]) -> list[list[int]]:
        """`encode` for many texts."""
        advice = "It must be valid Unicode, and what a tokenizer lacks needs an unknown token"
        with _refusing(f"The tokenizer cannot encode this text. {advice}"):
            encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]


def _loading(checkpoint: Checkpoint | None) -> AbstractContextManager[None]:
    where = Place(checkpoint.tokenizer_file) if checkpoint else "The text"
    kind = "tokenizer" if checkpoint and checkpoint.settings else "tokenizer.json"
    return _refusing(f"{where} is not a {kind} that tokenizers can load")


@contextmanager
def _refusing(fault: str) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit, VocabframeError):
        raise
    except BaseException as error:  # some faults come as a Rust panic, which is no Exception
        why = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise ConfigError(f"{fault}: {why}") from None


def _parsed(text: str, hidden: frozenset[str] = frozenset()) -> Json:
    document = exact_json.loads(text)
    if not isinstance(document, dict):
        raise ValueError("it is no JSON object")
    # The library also takes lists for objects, which nothing else reads as it does.
    stages = (steps(document.get(name)) for name in Pipeline.__annotations__)
    for part in chain([model := document["model"]], document.get("added_tokens") or [], *stages):
        if not isinstance(part, dict):
            raise ValueError(f"{str(part)[:40]} stands where an object should")
    # A later piece of a Unigram that is spelled as its unk would take that name.
    if (unk_id := model.get("unk_id")) is not None and isinstance(pieces := model["vocab"], list):
        for id in range(unk_id + 1, len(pieces)):
            if pieces[id][0] == pieces[unk_id][0]:
                pieces[id][0] += f"{_REPEATED}{id})"
    if hidden:
        names, vocab = {text: UNSPELLED + text for text in hidden}, model["vocab"]
        pairs = [
            [names.get(a, a), b] for a, b in (vocab if isinstance(vocab, list) else vocab.items())
        ]
        model["vocab"] = pairs if isinstance(vocab, list) else dict(pairs)
        for token in document["added_tokens"]:
            token["content"] = names.get(token["content"], token["content"])
    return document


def _parts(document: Json) -> tuple[Model, tuple[AddedToken, ...], Pipeline]:
    model, pipeline = Model.read(document["model"]), Pipeline.read(document)
    check_limits(model, pipeline)
    added = [AddedToken.declared(0, token) for token in document.get("added_tokens") or []]
    return model, model.numbered(added), pipeline
