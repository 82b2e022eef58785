import random

import pytest
from support import quietly

import vocabframe as vf


@pytest.fixture(scope="session")
def language():
    """A made-up language: (documents, stems, endings). Each stem lacks its first ending."""
    chance = random.Random(5)
    syllables = [c + v for c in "bdfghklmprtvž" for v in "aeioé"]
    stems = sorted(
        {"".join(chance.choices(syllables, k=2)) + chance.choice("klmprt") for _ in range(300)}
    )
    chance.shuffle(stems)
    endings = ["ing", "us", "ness", "ably", "ox", ""]
    forms = [s + e for n, s in enumerate(stems) for k, e in enumerate(endings) if k != n % 5]
    drawn = forms + chance.choices(forms, [1 / n for n in range(1, len(forms) + 1)], k=12_000)
    chance.shuffle(drawn)
    lines = [" ".join(drawn[n : n + 12]).capitalize() + ".\n" for n in range(0, len(drawn), 12)]
    return [*lines, "山川 山川, 12 345 <bos> don't\r\n\n    हिन्दी 👍🏽"], stems, endings


@pytest.fixture(scope="session")
def vocabulary(language):
    return vf.harris(iter(language[0]), segments=400)


@pytest.fixture(scope="session")
def folder(vocabulary, tmp_path_factory):
    path = tmp_path_factory.mktemp("harris")
    vocabulary.save(path)
    return path


@pytest.fixture(scope="session")
def tokenizer(folder):
    return vf.Tokenizer(folder)


@pytest.fixture(scope="session")
def textbook():
    """The letters that follow each prefix of "unbelievably", $ being the end:

    u            n          1
    un           b d f k    4  spike
    unb..unbelie            1
    unbeliev     a e i      3  spike
    unbelieva(b)            1
    unbelievabl  e y        2  spike
    unbelievably $          1
    """
    words = "unbelievably unbelievable unbelieved unbelieving undo unfair unkind"
    with quietly():
        return vf.harris(iter(words.split()), method="classic", min_count=1)
