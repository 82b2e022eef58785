"""Takes the tokens that are no types out of counts, and keeps account of them."""

from collections import Counter

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import FORMS, UNCOUNTED
from vocabframe.settings import ScanConfig
from vocabframe.vocabulary import IS_BLANK, merge_counts

UNMATCHED = "unmatched_characters"
_form, _is_token = pl.col("form"), pl.col("kind").ne_missing(scan.NGRAM)


class Sieve:
    def __init__(self, config: ScanConfig) -> None:
        self.config = config
        self.dropped = Counter[str]()  # tokens by reason
        self.tables: list[tuple[str, pl.DataFrame]] = []  # parts of `FORMS` and `UNCOUNTED`
        self.why = (  # the reason to leave a row out, or null
            pl.when(pl.col("text") == "")
            .then(pl.lit(UNMATCHED))
            .when(pl.col("kind").is_in(config.drop_kind) if config.drop_kind else False)
            .then("kind")
            .when(scan.is_stop_word(config.stop_words) & _is_token)
            .then(pl.lit("stop_words"))
        )

    def kept(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Stems come sifted, as `ScanTally.stemmed` says, since one may spell a stop word."""
        if "form" in rows.columns:
            forms = rows.filter(_form != "").select("text", "form", "count")
            self.tables.append((FORMS, merge_counts([forms])))
            gone, kept = rows.filter(_form == ""), rows.filter(_form.is_null()).drop("form")
        elif (is_gone := rows.select(self.why.is_not_null()).to_series()).any():
            gone, kept = rows.filter(is_gone), rows.filter(~is_gone)
        else:
            gone, kept = rows.clear(), rows
        self.dropped.update(dict(gone.group_by(why=self.why).agg(pl.sum("count")).iter_rows()))
        if "group" in rows.columns:
            for tokens in (gone,) if 1 in self.config.lengths else (gone, kept.filter(_is_token)):
                sizes = tokens.filter(~IS_BLANK).select("group", "count")
                self.tables.append((UNCOUNTED, merge_counts([sizes])))
        return kept

    def types(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The kept rows, without single tokens where only longer runs count."""
        kept = self.kept(rows)
        return kept if 1 in self.config.lengths else kept.filter(kind=scan.NGRAM)
