"""Which fields of a source hold its text, its counts and its groups."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from vocabframe.corpus.manifest import SourceRecord, fields_of
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import some

USUAL_NAMES = ("text", "content")
_CHATS = (
    "It holds chats: `encode` takes each as one document, by the tokenizer's chat template, while "
    "the field messages.content makes a document of each message, without its role. "
)


def settle(reading: Reading, paths: Mapping[str, bool], *, complete: bool = True) -> None:
    """Fix `reading.fields`, given every path and whether it holds text.

    Paths from a sample are not `complete`: a field that was asked for may still turn up.
    """
    # A Delta table's file may lack a column that was added later, and has it as a null key.
    added = [name for name, key in reading.keys.items() if key.value is None]
    paths = {**dict.fromkeys(added, bool(reading.asked)), **paths}
    known, texts = [*paths, *reading.keys], [path for path, is_text in paths.items() if is_text]
    reading.count_field = reading.count_field and _named(reading.count_field, known)
    reading.by = tuple(_named(name, known) for name in reading.by)
    check_found(reading, reading.beside if complete else (), known)
    earlier = reading.earlier or reading.config
    usual = next(filter(None, (match(name, paths) for name in USUAL_NAMES)), None)
    chat = reading.chat if isinstance(reading.chat, str) else "messages"
    has_chats = f"{chat}.role" in paths or any(p.startswith(f"{chat}.content") for p in paths)
    if reading.chat == chat and not has_chats:
        problem = f"no field {chat!r} holds a list of roles and contents. Check {Flag('chat')}"
        raise reading.error(f"{problem}. It has: {some(known, 30)}.")
    if reading.chat == chat or (reading.chat and has_chats and not (usual or reading.asked)):
        reading.fields, reading.is_chat = (chat,), True
    elif reading.asked:
        reading.fields = tuple(_named(name, paths) for name in reading.asked)
        check_found(reading, reading.fields if complete else (), texts)
    elif earlier.text_field and all(_named(name, texts) in texts for name in earlier.text_field):
        reading.fields = tuple(_named(name, texts) for name in earlier.text_field)
    else:
        taken = (reading.count_field or earlier.count_field, *(reading.by or earlier.by_fields))
        texts = [path for path in texts if path not in taken]
        # A lone text inside a nested record is as likely to be a label as the document.
        only = texts[0] if len(texts) == 1 and "." not in texts[0] else None
        if not (field := usual or only):
            advice = _CHATS * has_chats + _advice(texts)
            raise reading.error(f"no field is named text or content. {advice}")
        reading.fields = (field,)


def match(name: str, paths: Iterable[str]) -> str | None:
    """The path of that name, or else of that name in another letter case."""
    alike = [path for path in paths if path.strip().casefold() == name.strip().casefold()]
    return name if name in alike else next(iter(alike), None)


def _named(name: str, paths: Collection[str]) -> str:
    """The path that the user means. `[]` marks a list, and is no part of its name."""
    bare = name.replace("[]", "")
    return match(name, paths) or match(bare, paths) or bare


def check_found(reading: Reading, names: Iterable[str], found: Collection[str]) -> None:
    for name in (name for name in names if name not in found):
        if name in reading.fields:
            raise reading.error(f"no text in {name!r}. {_advice([*found])}")
        flag = "by" if name in reading.by else "count_field" * (name == reading.count_field)
        advice = f"Pass {Flag(flag)} with" if flag else "Name"
        known = some(sorted({*found}), 30)
        raise reading.error(f"no field is named {name!r}. {advice} one of: {known}.")


def check_distinct(reading: Reading, columns: Sequence[str], wanted: Iterable[str]) -> None:
    for name in () if reading.recorded else wanted:
        if (number := columns.count(name)) > 1:
            advice = f"Give each a name of its own; {Flag('text_field')} may be repeated"
            raise reading.error(f"it has {number} columns named {name!r}. {advice}.")


def _advice(texts: Sequence[str]) -> str:
    if not texts:
        return f"No field holds text. Pass {Flag('format', 'text')} to read the file as it stands."
    return f"Pass {Flag('text_field')} with one or more of: {some(texts, 30)}."


def check_shard(first: dict[str, tuple[str, str]], source: Source, record: SourceRecord) -> None:
    """Shards are read side by side and on other nodes, so each finds its field, and all must agree.

    `first` has the text field of each table so far, and the first of its files that had it.
    """
    if not source.table or source.recorded or not (fields := fields_of(record.reading or "")):
        return
    pair = [first.setdefault(source.table, (fields[0], source.path)), (fields[0], source.path)]
    names = [field.strip().casefold() for field, _ in pair]
    if names[0] != names[1] and not (source.named and set(names) == set(USUAL_NAMES)):
        ranks = [[*USUAL_NAMES, name].index(name) for name in names]
        (field, has), (other, lacks) = pair if ranks[0] <= ranks[1] else pair[::-1]
        raise CorpusError(
            f"{Place(lacks)} has no field {field!r}, which holds the text of {has}, and its "
            f"{other!r} may be something else. Pass it over with {Flag('exclude')}, or name "
            "it as a source of its own, from another folder."
        )
