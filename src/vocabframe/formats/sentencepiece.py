"""SentencePiece's .model, through that library and protobuf."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vocabframe.errors import ConfigError, Place, require
from vocabframe.formats.base import Configured, UnfitError, Written
from vocabframe.formats.pieces import Kind, Pieces
from vocabframe.formats.sample import Consumer, check, differences, removing, sample, with_flags
from vocabframe.formats.transformers import family_of
from vocabframe.tokenizer.checkpoint import Checkpoint, read_bytes
from vocabframe.tokenizer.entries import AddedToken
from vocabframe.tokenizer.roles import declaring
from vocabframe.tokenizer.spec import TokenizerSpec

_NAME = "SentencePiece"
_UNIGRAM, _BPE = 1, 2
_ROLES = ("unk", "bos", "eos", "pad")
_MOST_SENTINELS = 10**5  # T5 has 100


def _library() -> tuple[Any, Any]:
    """The classes of a model's file and of its encoder."""
    messages = require("sentencepiece.sentencepiece_model_pb2", "sentencepiece")
    return messages.ModelProto, require("sentencepiece", "sentencepiece").SentencePieceProcessor


def _parsed(path: Path) -> tuple[Any, Any]:
    """The file's message, and an encoder."""
    (message, processor), content = _library(), read_bytes(path)
    try:
        model, encoder = message.FromString(content), processor(model_proto=content)
    except Exception as error:  # protobuf's and the library's have no base in common
        raise ValueError(str(error).strip(" .\n")) from None
    is_text = all(isinstance(piece.piece, str) for piece in model.pieces)
    if not (is_text and model.HasField("normalizer_spec")):  # the last thing in the file
        raise ValueError("it ends before its settings, or a piece is not UTF-8")
    return model, encoder


def _pieces(model: Any) -> Pieces:
    rules = model.normalizer_spec
    return Pieces(
        [piece.piece for piece in model.pieces],
        [piece.score for piece in model.pieces],
        [piece.type for piece in model.pieces],
        model.trainer_spec.model_type == _BPE,
        rules.precompiled_charsmap,
        rules.add_dummy_prefix,
        rules.remove_extra_whitespaces,
    )


def read(checkpoint: Checkpoint) -> Configured:
    path = checkpoint.tokenizer_file
    model, encoder = _parsed(path)
    pieces, trainer = _pieces(model), model.trainer_spec
    unusual = {
        "of whole words or single characters": trainer.model_type not in (_UNIGRAM, _BPE),
        "that puts a space after its word": trainer.treat_whitespace_as_suffix,
        "that leaves spaces unmarked": not model.normalizer_spec.escape_whitespaces,
    }
    for kind in filter(unusual.get, unusual):
        raise ConfigError(
            f"{Place(path)} is a SentencePiece model {kind}, which a tokenizer.json cannot state. "
            "Use it with sentencepiece itself."
        )
    declared = checkpoint.declared_tokens()
    pieces = _renamed(pieces, declared)
    ids = {role: getattr(encoder, f"{role}_id")() for role in _ROLES}
    roles = {f"{role}_token": pieces.texts[id] for role, id in ids.items() if id >= 0}
    family = family_of(checkpoint, "sentencepiece")
    settings = roles | family.settings(checkpoint)
    if type(extra_ids := settings.get("extra_ids") or 0) is not int or extra_ids > _MOST_SENTINELS:
        raise ValueError(f"its extra_ids should be a whole number up to {_MOST_SENTINELS:,}")
    added = [AddedToken(id, text) for text, id in pieces.named(Kind.CONTROL, Kind.UNKNOWN).items()]
    # T5 counts its sentinels back from the last ID.
    sentinels = [f"<extra_id_{n}>" for n in reversed(range(extra_ids))]
    if sentinels and not declared and sentinels[0] not in pieces.texts:
        added += [AddedToken(id, text) for id, text in enumerate(sentinels, len(pieces.texts))]
    spec = pieces.tokenizer(*family.frame(settings, pieces.texts), added)
    symbols = pieces.named(Kind.USER_DEFINED).items()
    if lost := [AddedToken(i, t, special=False) for t, i in symbols if i not in spec.added_ids]:
        # A model's own class builds its pipeline anew, and knows only the symbols that are listed.
        settings |= declaring([*lost, *spec.added, *declared]) if family.defaults else {}
    return Configured(spec, settings)


def _renamed(pieces: Pieces, declared: list[AddedToken]) -> Pieces:
    """A model's settings may respell a spare piece, as a chat's marker for example."""
    texts, kinds, known = list(pieces.texts), list(pieces.kinds), set(pieces.texts)
    for token in declared:
        if 0 <= token.id < len(texts) and token.content not in known:
            texts[token.id] = token.content
            if kinds[token.id] != Kind.UNKNOWN:
                kinds[token.id] = Kind.CONTROL if token.special else Kind.USER_DEFINED
    return replace(pieces, texts=texts, kinds=kinds)


def write(source: Configured, like: tuple[Path, TokenizerSpec] | None = None) -> Written:
    """`like` has the original's own .model and its tokenizer, which may number pieces otherwise."""
    spec, (message, processor) = source.spec, _library()
    pieces = Pieces.of(source, _NAME)
    if Kind.UNKNOWN not in pieces.kinds:
        raise UnfitError(f"{_NAME} needs a piece for unknown text, and this tokenizer has none.")
    model = _message(message(), pieces, source)
    try:
        encoder = processor(model_proto=model.SerializeToString())
    except (RuntimeError, ValueError) as error:
        raise UnfitError(f"{_NAME} does not take this tokenizer: {error}.") from None
    first = encoder.encode("a")

    def decode(id: int) -> str:
        return str(encoder.decode([*first, id]).removeprefix(encoder.decode(first)))

    known = list(differences(source, _NAME, with_flags(spec) - spec.special_ids))
    texts = sample(spec)
    if markers := [token.content for token in spec.added if token.special]:
        texts = list(map(removing(markers), texts))  # SentencePiece takes their spelling as text
    check(spec, Consumer(_NAME, encoder.encode, decode), texts, known)
    if like:
        laid_out = _laid_out(pieces, _pieces(_parsed(like[0])[0]), like[1])
        model = _message(message(), laid_out, source)
    return Written(model.SerializeToString(deterministic=True), {"checked_by": "sentencepiece"})


def _laid_out(new: Pieces, old: Pieces, original: TokenizerSpec) -> Pieces:
    """Without the markers that transformers puts around the pieces of the original's file.

    T5's sentinels come after them. XLM-R has four markers before them, where its file has three.
    """
    rows = list(zip(new.texts, new.scores, new.kinds, strict=True))
    around = {original.id_to_token[id] for id in original.added_ids} - set(old.texts)
    while rows[-1][0] in around:
        rows.pop()
    first = old.kinds.index(Kind.NORMAL)
    if (start := original.token_to_id.get(old.texts[first])) != first:
        if start is None or any(original.id_to_token.get(i) != rows[i][0] for i in range(start)):
            raise UnfitError("The original's file numbers its pieces in a way that cannot be kept.")
        rows[:start] = zip(old.texts[:first], old.scores, old.kinds, strict=False)
    texts, scores, kinds = zip(*rows, strict=True)
    return replace(new, texts=texts, scores=scores, kinds=kinds)


def _message(model: Any, pieces: Pieces, source: Configured) -> Any:
    for text, score, kind in zip(pieces.texts, pieces.scores, pieces.kinds, strict=True):
        model.pieces.add(piece=text, score=score, type=kind)
    trainer, rules = model.trainer_spec, model.normalizer_spec
    trainer.model_type = _BPE if pieces.is_bpe else _UNIGRAM
    trainer.vocab_size, trainer.byte_fallback = len(pieces.texts), Kind.BYTE in pieces.kinds
    ((trainer.unk_piece, trainer.unk_id),) = pieces.named(Kind.UNKNOWN).items()
    markers = pieces.named(Kind.CONTROL)
    for role in _ROLES[1:]:
        text = "" if (id := source.role(role)) is None else source.spec.id_to_token[id]
        setattr(trainer, f"{role}_id", markers.get(text, -1))
        if text in markers:
            setattr(trainer, f"{role}_piece", text)
    rules.name = "user_defined" if pieces.charsmap else "identity"
    rules.precompiled_charsmap = pieces.charsmap
    rules.add_dummy_prefix, rules.remove_extra_whitespaces = pieces.adds_space, pieces.tidies_spaces
    return model
