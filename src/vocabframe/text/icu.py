"""ICU's word boundaries, with its dictionaries for the scripts that are written without spaces."""

import polars as pl

from vocabframe.errors import ConfigError, require

# A breaker loads a dictionary when it first meets its script, and until then cuts characters that
# several scripts share, such as ー, in another way. So it meets them all first.
_PRIMER = "漢字\nไทย\nລາວ\nខ្មែរ\nမြန်မာ"
_SLICE = 2**14  # runs that one breaker cuts


def check_icu(version: str | None) -> None:
    if version != (installed := require("icu4py", "unicode").icu_version):
        raise ConfigError(
            f"These settings name ICU {version}, and icu4py here has ICU {installed}, which may "
            "cut words differently. Install the icu4py that they were made with, or build again."
        )


def words(runs: pl.DataFrame) -> pl.DataFrame:
    """Rows whose `text` is one blank or has none, to a row for each of their words, in order."""
    text = pl.col("text")
    hard = runs["text"].unique()
    hard = hard.filter(~hard.str.contains(r"\A(?:[a-zA-Z]+|[0-9]+|(?s:.))\z"))
    if hard.is_empty():
        return runs
    cut = pl.concat(_cut(hard[at : at + _SLICE]) for at in range(0, len(hard), _SLICE))
    joined = runs.join(
        pl.DataFrame({"text": hard, "_words": cut}), on="text", how="left", maintain_order="left"
    )
    return joined.explode("_words").with_columns(text=pl.coalesce("_words", text)).drop("_words")


def _cut(runs: pl.Series) -> pl.Series:
    """A breaker costs more than a word does, so the runs go through one, a line each."""
    breaker = require("icu4py.breakers", "unicode").WordBreaker
    spaced = " ".join(breaker("\n".join([_PRIMER, *runs.to_list()]), "root"))
    return pl.Series(spaced.split(" \n ")[-len(runs) :]).str.split(" ")
