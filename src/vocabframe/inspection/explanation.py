"""`explain`: why an entry is there, for each method."""

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.loading import as_vocabulary
from vocabframe.config import StrPath
from vocabframe.errors import ConfigError
from vocabframe.methods.explanation import Explanation
from vocabframe.methods.frequency.explaining import explain_entry, explain_order, explain_type
from vocabframe.validation import check_texts


def explain(
    vocabulary: Vocabulary | StrPath,
    token: str | None = None,
    other: str | None = None,
    *,
    id: int | None = None,
) -> Explanation:
    """Trace a token or an ID, or with two tokens say why one comes before the other."""
    vocabulary = as_vocabulary(vocabulary)
    method = vocabulary.header["method"]
    check_texts("token", [text for text in (token, other) if text is not None])
    if id is not None and token is None and other is None:
        if id not in vocabulary.id_to_token:
            raise ConfigError(f"There is no ID {id}. IDs run from 0 to {len(vocabulary) - 1}.")
        if method != "trim":
            return explain_entry(vocabulary, id)
        token = vocabulary.id_to_token[id]
    elif token is None or id is not None:
        raise ConfigError("Give one token, two tokens, or an ID.")
    if other is not None:
        return explain_order(vocabulary, token, other)
    if method == "harris":
        from vocabframe.methods.harris.explaining import explain_harris

        return explain_harris(vocabulary, token)
    if method == "trim":
        from vocabframe.methods.trim.explaining import explain_trim

        return explain_trim(vocabulary, token)
    return explain_type(vocabulary, token)
