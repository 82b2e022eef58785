"""`explain`: why an entry is there."""

from vocabframe.encoding.opening import Opened, ours_or_foreign, spec_of
from vocabframe.errors import ConfigError
from vocabframe.inspection import foreign
from vocabframe.methods import method_of
from vocabframe.methods.explanation import Explanation
from vocabframe.settings.checks import check_texts
from vocabframe.settings.inspecting import ExplainJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import quote


@takes(ExplainJob)
def explain(job: ExplainJob) -> Explanation:
    """Trace a token or an ID, or with two tokens say why one comes before the other."""
    subject, token, other, id = (
        ours_or_foreign(job.vocabulary),
        job.token,
        job.other,
        job.id,
    )
    check_texts("token", [text for text in (token, other) if text is not None])
    if id is not None and token is None and other is None:
        if isinstance(subject, Opened):
            return foreign.explain_id(spec_of(subject), id)
        method = method_of(subject)
        if id not in (ids := method.vocabulary.id_to_token):
            raise ConfigError(f"There is no ID {id}. IDs run from 0 to {len(ids) - 1}.")
        return method.explain_id(id)
    if token is None or id is not None:
        raise ConfigError("Give one token, two tokens, or an ID.")
    if token == other:
        raise ConfigError(f"Both tokens are {quote(token)}. Give two different ones.")
    if isinstance(subject, Opened):
        spec = spec_of(subject)
        if other is None:
            return foreign.explain_token(spec, token)
        return foreign.explain_order(spec, token, other)
    method = method_of(subject)
    return method.explain(token) if other is None else method.explain_order(token, other)
