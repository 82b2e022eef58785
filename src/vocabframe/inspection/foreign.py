"""What a `tokenizer.json` from elsewhere says of itself. It has no counts and no corpus."""

import hashlib
import json
from typing import Any

from vocabframe.errors import ConfigError
from vocabframe.methods.explanation import Explanation, comes_before
from vocabframe.show.tables import aligned
from vocabframe.show.text import plural, quote, some
from vocabframe.tokenizer.spec import TokenizerSpec

_STEPS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")


def rules_of(spec: TokenizerSpec) -> dict[str, Any]:
    """All that decides its IDs but the entries, as the library writes it whatever the file did."""
    document = json.loads(spec.tokenizer.to_str())
    model = document["model"]
    lists = {"merges": model.pop("merges", None), "added_tokens": document["added_tokens"]}
    if isinstance(vocab := model.pop("vocab"), list):
        # The library's reading of a float may be off in the last digit.
        lists["scores"] = [f"{score:.9g}" for _, score in vocab]
    digests = {name: _digest(items) for name, items in lists.items() if items}
    return {name: document[name] for name in _STEPS} | digests | {"model": model}


def explain_id(spec: TokenizerSpec, id: int) -> Explanation:
    if id not in spec.id_to_token:
        last = max(spec.id_to_token, default=0)
        raise ConfigError(f"There is no ID {id}. The highest is {last}.")
    text, decoded = spec.id_to_token[id], spec.decoded[id]
    facts: dict[str, Any] = {"id": id, "text": text, "decoded": decoded, "status": "entry"}
    facts |= _origin(spec, id)
    name = quote(text, 1000)
    if decoded != text:
        name += f" (the text {quote(decoded, 1000)})" if decoded else " (a part of a character)"
    details = {"role": facts["role"], "score": facts["score"]}
    if parts := facts["parts"]:
        details["merge"] = f"{facts['merge']:,}: {' + '.join(map(quote, parts))}"
    verdict = f"{name} has ID {id} in this {spec.model_type} tokenizer, which holds no counts."
    return Explanation(facts, "\n".join([verdict, *aligned(details)]))


def explain_token(spec: TokenizerSpec, token: str) -> Explanation:
    if (id := _find(spec, token)) is not None:
        return explain_id(spec, id)
    ids = spec.encode(token)
    pieces = [spec.id_to_token[id] for id in ids]
    facts = {"id": None, "text": token, "status": "absent", "ids": ids, "pieces": pieces}
    shown = some([f"{quote(piece)} (ID {id})" for piece, id in zip(pieces, ids, strict=True)], 20)
    encoded = f"It is encoded as {plural(len(ids), 'token')}{': ' if ids else ''}{shown}."
    return Explanation(facts, f"{quote(token, 1000)} is not an entry. {encoded}")


def explain_order(spec: TokenizerSpec, token: str, other: str) -> Explanation:
    both = [dict(explain_token(spec, text).facts) for text in (token, other)]
    if absent := [facts["text"] for facts in both if facts["id"] is None]:
        raise ConfigError(
            f"{quote(absent[0])} is not an entry, so it has no place. Explain it alone."
        )
    first, second = sorted(both, key=lambda facts: facts["id"])
    if first["id"] == second["id"]:
        raise ConfigError(f"Both are the entry {quote(first['text'])}. Give two different ones.")
    if first["parts"] and second["parts"] and first["merge"] < second["merge"]:
        why = f"it is merge {first['merge']:,}, and the other is merge {second['merge']:,}"
        return comes_before(first, second, "merge", why)
    return comes_before(
        first, second, "listed", "tokenizer.json lists them so, and holds no counts"
    )


def _find(spec: TokenizerSpec, token: str) -> int | None:
    """By the tokenizer's own spelling (`Ġthe`), or else by the decoded text (" the")."""
    if token in spec.token_to_id:
        return spec.token_to_id[token]
    # WordPiece's ##ing decodes to "ing", but is not what that text gives.
    alike = (id for id, text in spec.decoded.items() if text == token)
    return next(
        (i for i in alike if not (spec.prefix and spec.id_to_token[i].startswith(spec.prefix))),
        None,
    )


def _origin(spec: TokenizerSpec, id: int) -> dict[str, Any]:
    """Its role, and its first merge (counted from 1) or its score."""
    roles = {
        "unk": {spec.unk_id} - spec.byte_ids,
        "special": spec.special_ids,
        "byte": spec.byte_ids,
        "added": spec.added_ids,
    }
    role = next((name for name, ids in roles.items() if id in ids), "ordinary")
    facts: dict[str, Any] = {"role": role, "merge": None, "parts": None, "score": None}
    model = spec.document["model"]
    if isinstance(model["vocab"], list) and id < len(model["vocab"]):
        facts["score"] = float(model["vocab"][id][1])
    for number, merge in enumerate(model.get("merges") or [], 1):
        left, _, right = (
            merge.partition(" ") if isinstance(merge, str) else (merge[0], "", merge[1])
        )
        if left + right.removeprefix(spec.prefix) == spec.id_to_token[id]:
            return facts | {"merge": number, "parts": [left, right]}
    return facts


def _digest(items: list[Any]) -> str:
    return (
        f"{len(items):,}, hashing to {hashlib.sha256(json.dumps(items).encode()).hexdigest()[:16]}"
    )
