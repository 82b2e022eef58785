"""A tokenizer with its new tokens: the promises that it must keep, and what is written of it."""

import json
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from vocabframe.counts.counts import Counts
from vocabframe.errors import VocabframeError, notify
from vocabframe.methods.grow.learning import NewToken, with_tokens
from vocabframe.methods.grow.method import Grow
from vocabframe.methods.grow.words import Ids, encode_words, marks_start
from vocabframe.model.configs import PLAIN_CLASS, standalone_settings, to_json
from vocabframe.model.tensors import Row
from vocabframe.native.encode import Rows
from vocabframe.result.extra_files import REBUILDING_TYPES
from vocabframe.show.text import quote
from vocabframe.tokenizer.comparing import Change
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import token_kind
from vocabframe.tokenizer.uses import count_uses

New = list[NewToken]


class Growth:
    def __init__(self, old: TokenizerSpec, base: TokenizerSpec, named: New, learned: New) -> None:
        """`base` is the `old` tokenizer with the terms and markers, whose tokens are `named`."""
        self.old, self.base, self.spec = old, base, with_tokens(base, learned)
        self.named, self.learned, self.size = named, learned, len(old.id_to_token)
        # By ID, the old tokens that it spells. A learned token may be made of a term's.
        self.parts = [*((id,) for id in range(self.size)), *(token.parts for token in named)]
        self.parts += [tuple(chain(*(self.parts[id] for id in t.parts))) for t in learned]
        self._table = pa.array(self.parts, pa.large_list(pa.uint32()))

    def check_words(self, counts: Counts | None, before: Rows) -> tuple[pl.Series, dict[str, int]]:
        """Hold every word to its family's promise. Gives each ID's uses, and some figures."""
        base, spec = self.base, self.spec
        words = counts.frame if counts else pl.DataFrame(schema={"text": str, "count": pl.UInt64})
        after = encode_words(spec, words["text"])
        used, was = (count_uses([(words, w)], len(self.parts))["count"] for w in (after, before))
        figures = {"total_tokens": int(used.sum()), "original_size": self.size}
        figures["added"] = len(self.parts) - self.size
        figures["tokens_before"] = sum(n * len(p) for n, p in zip(was, self.parts, strict=True))
        if base.model_type != "BPE":
            was_known, is_known = (
                np.diff(np.append(0, (ids == base.unk_id).cumsum())[offsets]) == 0
                for ids, offsets in (before, after)
            )
            if (was_known & ~is_known).any():
                raise _failure("a word that was known would have an unk")
            is_longer = was_known & (np.diff(after[1]) > np.diff(before[1]))
            return used, figures | {"longer_words": int(is_longer.sum())}
        if not self._spell_alike(after[0], before[0]):
            raise _failure("a word would not be its old tokens, joined")
        # Without a decoder, tokenizers puts spaces between the parts.
        for id, token in enumerate(self.learned if base.pipeline.decoder else [], base.size):
            if spec.tokenizer.decode([id], False) != base.tokenizer.decode(token.parts, False):
                raise _failure(f"the new token {quote(token.text)} would not decode as its parts")
        return used, figures

    def check_text(self, change: Change) -> None:
        """The words left out the pipeline, and real text does not."""
        before = self.base.encode(change.text) if self.named else change.before
        if self.base.model_type == "BPE" and not self._spell_alike(change.after, before):
            raise _failure(f"{quote(change.text)} would not be its old tokens, joined")
        if self.base.unk_id in change.after and self.base.unk_id not in before:
            raise _failure(f"{quote(change.text)} would have an unk")

    def _spell_alike(self, *rows: Ids | list[int]) -> bool:
        return np.array_equal(*(self._table.take(np.asarray(r, "u4")).flatten() for r in rows))

    def rows(self, old_rows: int) -> list[Row]:
        """New tokens take the rows that were padding. An added token that had no row gets one."""
        old: list[Row] = [id if id < old_rows else () for id in range(self.size)]
        return [*old, *self.parts[self.size :], *range(len(self.parts), old_rows)]

    def entries(self) -> pl.DataFrame:
        """All but their `count`."""
        spec, ids, new = self.spec, self.spec.token_to_id, []
        for token, parts in zip(self.named + self.learned, self.parts[self.size :], strict=True):
            sides = map(ids.get, token.sides) if token.sides else (None, None)
            texts = [spec.id_to_token[part] for part in parts]
            new.append((None, [token.reason], *sides, texts, token.saved, token.score))
        old_id = pl.int_range(self.size, dtype=pl.UInt32)
        old = pl.select(old_id=old_id, reasons=["original"], parts=[])
        frames = [old, pl.DataFrame(new, Grow.columns, orient="row")]
        entries = pl.concat(frames, how="diagonal_relaxed").select(*Grow.columns)
        entries = entries if spec.model_type == "Unigram" else entries.drop("score")
        entries = entries.with_row_index("id").with_columns(text=pl.Series(list(ids)))
        is_special = pl.col("id").is_in(list(spec.special_ids))
        return entries.with_columns(reserved=is_special, kind=token_kind(spec))

    def with_settings(self, files: dict[str, Any]) -> dict[str, Any]:
        """With a tokenizer_config.json by which transformers has the terms and markers too."""
        if not self.named:
            return files
        old, grown = self.old, self.spec
        configs = {name: json.loads(files[name]) for name in ROLE_FILES if name in files}
        settings = configs.get(SETTINGS, {})
        if "added_tokens_decoder" in settings:
            settings["added_tokens_decoder"] |= declaring(grown.added)["added_tokens_decoder"]
        has_terms = any(token.normalized for token in grown.added[len(old.added) :])
        if old.pipeline != grown.pipeline or (has_terms and marks_start(old)):
            # A model's own class would build the pipeline anew, without the steps for the terms.
            settings = standalone_settings(old, configs) | {"tokenizer_class": PLAIN_CLASS}
            words = f"some terms rely on steps in tokenizer.json, so its class is now {PLAIN_CLASS}"
            if configs.get("config.json", {}).get("model_type") in REBUILDING_TYPES:
                words += "; load it by that name, since AutoTokenizer would leave them out"
            notify("model", words)
        return files | {SETTINGS: to_json(settings)}


def _failure(problem: str) -> VocabframeError:
    return VocabframeError(
        f"Verification failed: {problem}. Nothing was written. This tokenizer's pipeline does "
        "something that `grow` cannot follow."
    )
