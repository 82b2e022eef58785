"""Append tokens and merges to `tokenizer.json`, and check that it then keeps its promises."""

import copy
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from vocabframe.display import quote
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.words import Ids
from vocabframe.subword import exact_json
from vocabframe.subword.spec import TokenizerSpec


def with_tokens(spec: TokenizerSpec, tokens: Sequence[NewToken]) -> TokenizerSpec:
    """The added tokens enter the model's vocabulary too, or else they would be numbered anew."""
    model = {"type": "BPE", **spec.document["model"]}
    texts = chain(spec.token_to_id, (token.text for token in tokens))
    model["vocab"] = {text: token_id for token_id, text in enumerate(texts)}
    old, new = model["merges"], [token.sides for token in tokens if token.sides]
    model["merges"] = [*old, *map(list, new)]
    if old and isinstance(old[0], str):  # the older form, which older libraries need
        model["merges"] = [*old, *map(" ".join, new)]
    return TokenizerSpec.from_json(exact_json.dumps({**spec.document, "model": model}) + "\n")


def token_problems(
    old: TokenizerSpec, new: TokenizerSpec, tokens: Sequence[NewToken]
) -> Iterator[str]:
    """Old tokens keep their IDs. Each new one can be reached, and decodes as its parts did."""
    size = len(old.id_to_token)
    if list(new.id_to_token.items())[:size] != list(old.id_to_token.items()):
        yield "an old token would have another ID"
    ending = inner = new.tokenizer.model
    if new.suffix:  # a token without the mark is made only where a word goes on
        inner = copy.deepcopy(ending)
        inner.end_of_word_suffix = None
    for token_id, token in enumerate(tokens, size):
        text = token.text.removesuffix(new.suffix)
        made = (inner if text == token.text else ending).tokenize(text)
        if [piece.id for piece in made] != [token_id]:
            yield f"no text would reach the new token {quote(token.text)}"
        # Without a decoder, tokenizers shows the tokens with spaces between them.
        if new.tokenizer.decoder is not None:
            was = old.tokenizer.decode(list(token.parts), skip_special_tokens=False)
            if new.tokenizer.decode([token_id], skip_special_tokens=False) != was:
                yield f"the new token {quote(token.text)} would not decode as its parts do"


class Parts:
    """Spells new IDs in old ones. Text that is spelled as before takes no more tokens."""

    def __init__(self, size: int, tokens: Sequence[NewToken]) -> None:
        parts = [*([i] for i in range(size)), *(token.parts for token in tokens)]
        self._parts = pa.array(parts, pa.large_list(pa.uint32()))

    def spell(self, after: Ids | list[int], before: Ids | list[int]) -> bool:
        spelled = self._parts.take(np.asarray(after, np.uint32)).flatten()
        return np.array_equal(spelled.to_numpy(), before)
