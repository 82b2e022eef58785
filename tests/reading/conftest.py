import pytest
from support import opened, quietly


@pytest.fixture
def read():
    """The documents and the manifest of a corpus, without the cost of counting it."""

    def call(source, **options):
        with quietly():
            corpus = opened(source, **options)
            texts = [text for batch in corpus.batches(None) for text in batch.texts.to_pylist()]
            return texts, corpus.manifest()

    return call
