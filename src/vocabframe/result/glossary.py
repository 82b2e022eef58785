"""What the columns of entries and their values mean, for explanations and for the report."""

_COLUMNS = {
    "text": "what the entry stands for. <0xC3> is a byte that is only a part of a character",
    "spelling": "how tokenizer.json writes the entry",
    "count": "the entry's tokens: how often it occurs in the corpus",
    "documents": "the number of documents that have the entry",
    "kind": "the class of the text, such as word, number or space",
    "script": "the Unicode script of its first character that has one, or else Common",
    "form": "the commonest word that has this stem",
    "n": "the number of tokens in a run",
    "npmi": "how strongly a pair's words go together: 0 by chance, 1 always",
    "bytes": "the entry's UTF-8, in hexadecimal",
    "slab": "how the entry came in, and so the block of IDs that it is in",
    "left": "a merge's first part, and its ID",
    "right": "a merge's second part, and its ID",
    "parts": "the tokens that a merge joins, or with which the original spells a new token",
    "pair_count": "how often the two parts stood together when they were merged",
    "stage": "whether a merge was chosen within words, or later across them",
    "language": "the parallel file whose language a merge was chosen for",
    "score": "the natural logarithm of the piece's probability",
    "old_id": "the ID in the original tokenizer; a new token has none",
    "origin": "a filter: whether the entry is new, or was in the original tokenizer",
    "reasons": "why the token is there. The filter counts it under each",
    "needed_by": "the kept tokens that need a dependency",
    "saved": "the tokens that it saved in the corpus when it came in",
}
_PARTIAL = "it holds only a part of a character"
_VALUES = {
    "kind": {"reserved": "it has a role, such as the unknown token", "partial": _PARTIAL},
    "script": {"partial": _PARTIAL},
    "slab": {
        "bos": "it begins a document",
        "kept": "it is a marker or an added token, or the pipeline or a config names it",
        "byte": "it is one byte, and bytes spell whatever longer entries do not",
        "letter": "it is of the corpus's alphabet",
        "merge": "it joins two earlier entries",
        "piece": "it makes the corpus shorter",
        "segment": "it is a learned word, or a part of one",
        "word": "it is among the commonest words",
    },
    "reasons": {
        # Of a trim.
        "corpus": "the corpus uses it",
        "structural": "the tokenizer cannot do without it, as with a special token or a byte",
        "dependency": "a kept token would encode differently without it",
        "alphabet": "it is a single character, and the tokenizer has no bytes to spell it with",
        "text": "a text given with --keep-text has it",
        "chat_template": "the chat template writes it",
        "prompt": "the checkpoint puts it before an input",
        "fill": "--fill had room for it, among the tokenizer's likeliest tokens or their parts",
        "explicit_token": "--keep-token named it",
        "explicit_id": "--keep-id named it",
        "preset:corpus_alphabet": "it is one of the corpus's characters, which spell removed words",
        "preset": "it belongs to that preset",
        "pattern": "its decoded text matches that pattern",
        "file": "that file lists it",
        # Of a growth.
        "original": "it is a token of the original tokenizer",
        "merge": "it joins two earlier tokens",
        "character": "it is a character that the original spells in bytes, or lacks",
        "piece": "it was learned from the corpus",
        "term": "it was asked for by name",
        "term_part": "it is a part of a term, which merges build up to the whole",
        "special": "it is a marker that was asked for by name",
    },
}


def meaning(column: str, value: str | None = None) -> str | None:
    """Of a column, or of one of its values. `pattern:^a` means what `pattern` does."""
    if value is None:
        return _COLUMNS.get(column)
    values = _VALUES.get(column, {})
    return values.get(value) or values.get(value.partition(":")[0])
