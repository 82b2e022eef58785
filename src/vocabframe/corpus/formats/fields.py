"""Which fields of a source hold its text."""

from collections.abc import Iterable, Mapping, Sequence

from vocabframe.corpus.formats.labels import check_beside
from vocabframe.corpus.manifest import SourceRecord, fields_of
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import some

USUAL_NAMES = ("text", "content")
MESSAGES = "messages"


def settle(reading: Reading, paths: Mapping[str, bool], *, complete: bool = True) -> None:
    """Fix `reading.fields`, given every path and whether it holds text.

    Paths from a sample are not `complete`: a field that was asked for may still turn up.
    """
    # A Delta table's file may lack a column that was added later, and has it as a null key.
    added = [name for name, key in reading.keys.items() if key.value is None]
    paths = {**dict.fromkeys(added, bool(reading.asked)), **paths}
    known = [*paths, *reading.keys]
    reading.count_field = reading.count_field and _named(reading.count_field, known)
    reading.by = tuple(_named(name, known) for name in reading.by)
    if complete:
        check_beside(reading, known)
    earlier = reading.earlier or reading.config
    texts = [path for path, is_text in paths.items() if is_text]
    usual = next(filter(None, (match(name, paths) for name in USUAL_NAMES)), None)
    chat = reading.chat if isinstance(reading.chat, str) else MESSAGES
    has_chats = f"{chat}.role" in paths or any(p.startswith(f"{chat}.content") for p in paths)
    if isinstance(reading.chat, str) or (
        reading.chat and has_chats and not (usual or reading.asked)
    ):
        if not has_chats:
            raise CorpusError(
                f"{Place(reading.record.path)}: no field {chat!r} holds a list of roles and "
                f"contents. Check {Flag('chat')}. It has: {some(list(paths), 30)}."
            )
        reading.fields, reading.is_chat = (chat,), True
    elif reading.asked:
        reading.fields = tuple(_named(name, paths) for name in reading.asked)
        if complete:
            check_found(reading, texts, texts)
    elif earlier.text_field and all(_named(name, texts) in texts for name in earlier.text_field):
        reading.fields = tuple(_named(name, texts) for name in earlier.text_field)
    else:
        taken = (reading.count_field or earlier.count_field, *(reading.by or earlier.by_fields))
        texts = [path for path in texts if path not in taken]
        # A lone text inside a nested record is as likely to be a label as the document.
        only = texts[0] if len(texts) == 1 and "." not in texts[0] else None
        if not (field := usual or only):
            raise CorpusError(
                f"{Place(reading.record.path)}: no field is named text or content. "
                f"{_CHATS if has_chats else ''}{_advice(texts)}"
            )
        reading.fields = (field,)


_CHATS = (
    "It holds chats: `encode` takes each as one document, by the tokenizer's chat template, while "
    "the field messages.content makes a document of each message, without its role. "
)


def match(name: str, paths: Iterable[str]) -> str | None:
    """The path of that name, or else of that name in another letter case."""
    alike = [path for path in paths if path.strip().casefold() == name.strip().casefold()]
    return name if name in alike else next(iter(alike), None)


def _named(name: str, paths: Sequence[str] | Mapping[str, bool]) -> str:
    """The path that the user means. `[]` marks a list, and is no part of its name."""
    bare = name.replace("[]", "")
    return match(name, paths) or match(bare, paths) or bare


def check_found(reading: Reading, found: Iterable[str], texts: Sequence[str]) -> None:
    if missing := sorted(set(reading.fields) - set(found)):
        raise CorpusError(
            f"{Place(reading.record.path)}: no text in {missing[0]!r}. {_advice(texts)}"
        )


def check_distinct(reading: Reading, columns: Sequence[str], wanted: Iterable[str]) -> None:
    for name in () if reading.recorded else wanted:
        if columns.count(name) > 1:
            raise CorpusError(
                f"{Place(reading.record.path)} has {columns.count(name)} columns named {name!r}. "
                f"Give each a name of its own; {Flag('text_field')} may be repeated."
            )


def _advice(texts: Sequence[str]) -> str:
    if not texts:
        return f"No field holds text. Pass {Flag('format', 'text')} to read the file as it stands."
    return f"Pass {Flag('text_field')} with one or more of: {some(texts, 30)}."


class Choices(dict[str, tuple[str, str]]):
    """The text field of each source, and the first of its files that had it.

    Files are read side by side and on other nodes, so each finds its field, and all must agree.
    """

    def check(self, source: Source, record: SourceRecord) -> None:
        if not source.table or source.recorded or not (fields := fields_of(record.reading or "")):
            return
        pair = [self.setdefault(source.table, (fields[0], source.path)), (fields[0], source.path)]
        names = [field.strip().casefold() for field, _ in pair]
        if names[0] == names[1] or (source.named and set(names) == set(USUAL_NAMES)):
            return
        ranks = [[*USUAL_NAMES, name].index(name) for name in names]
        (field, has), (other, lacks) = pair if ranks[0] <= ranks[1] else pair[::-1]
        raise CorpusError(
            f"{Place(lacks)} has no field {field!r}, which holds the text of {has}, and its "
            f"{other!r} may be something else. Pass it over with {Flag('exclude')}, or name "
            "it as a source of its own, from another folder."
        )
