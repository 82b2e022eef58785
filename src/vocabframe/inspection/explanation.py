"""`explain`: why an entry is there."""

from vocabframe.artifacts import Vocabulary
from vocabframe.config import StrPath
from vocabframe.display import quote
from vocabframe.errors import ConfigError
from vocabframe.methods import method_of
from vocabframe.methods.explanation import Explanation
from vocabframe.validation import check_texts


def explain(
    vocabulary: Vocabulary | StrPath,
    token: str | None = None,
    other: str | None = None,
    *,
    id: int | None = None,
) -> Explanation:
    """Trace a token or an ID, or with two tokens say why one comes before the other."""
    method = method_of(vocabulary)
    check_texts("token", [text for text in (token, other) if text is not None])
    if id is not None and token is None and other is None:
        if id not in (ids := method.vocabulary.id_to_token):
            raise ConfigError(f"There is no ID {id}. IDs run from 0 to {len(ids) - 1}.")
        return method.explain_id(id)
    if token is None or id is not None:
        raise ConfigError("Give one token, two tokens, or an ID.")
    if token == other:
        raise ConfigError(f"Both tokens are {quote(token)}. Give two different ones.")
    return method.explain(token) if other is None else method.explain_order(token, other)
