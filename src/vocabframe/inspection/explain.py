"""`explain`: why an entry is there."""

from typing import cast

from vocabframe.encoding.opening import open_tokenizer
from vocabframe.errors import ConfigError
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.result.explanation import Explainer, Explanation
from vocabframe.settings.checks import check_texts
from vocabframe.settings.inspecting import ExplainJob
from vocabframe.settings.jobs import takes
from vocabframe.show.text import quote
from vocabframe.tokenizer.explaining import TokenizerExplainer


@takes(ExplainJob)
def explain(job: ExplainJob) -> Explanation:
    """Trace a token or an ID, or with two tokens say why one comes before the other."""
    given = job.vocabulary if job.private is None else as_vocabulary(job.vocabulary, job.private)
    subject, token, other = open_tokenizer(given), job.token, job.other
    check_texts("token", [text for text in (token, other) if text is not None])
    explainer: Explainer
    if subject.vocabulary is None:
        explainer = TokenizerExplainer(subject.spec)
    else:
        explainer = method_of(subject.vocabulary).explainer()
    if token is None:
        return explainer.id(cast(int, job.id))
    if token == other:
        raise ConfigError(f"Both tokens are {quote(token)}. Give two different ones.")
    return explainer.token(token) if other is None else explainer.order(token, other)
