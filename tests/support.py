"""Helpers that several test files share."""

import random
import socket
import subprocess
import sys
import time
import venv
import warnings
from contextlib import contextmanager
from pathlib import Path

import vocabframe as vf
from vocabframe.corpus import open_corpus
from vocabframe.engine.cuts import BEFORE_BLANKS
from vocabframe.settings import ReadConfig

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
# A BPE as the textbooks have it: every pair is merged, and BOS is the one marker.
TEXTBOOK = {"min_count": 1, "eos_token": "none", "pad_token": "none"}
CORPUS = FIXTURES / "corpus"
COMMAND = (sys.executable, "-m", "vocabframe")


def run(*words, **options):
    """The command in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, **options)


def new_environment(folder):
    """Make an empty virtual environment, and give back the command of a pip that serves it."""
    venv.create(folder, symlinks=True)
    return sys.executable, "-m", "pip", "--python", folder / "bin/python", "--quiet"


def write(folder, files):
    """Make files from {name: text or bytes}, and give back the folder."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def ordinary(vocabulary):
    return vocabulary.frame.filter(reserved=False).select("text", "count").rows()


def counted(counts):
    return counts.frame.select("text", "count").rows()


def words(seed, number, kinds=5000):
    """Seeded text with a long tail of types, ten words a line."""
    rng = random.Random(seed)
    drawn = (str(int(kinds ** rng.random())) for _ in range(number))
    spelled = (word.translate(str.maketrans("0123456789", "abcdéfghiж")) for word in drawn)
    return "".join(word + ("\n" if n % 10 == 9 else " ") for n, word in enumerate(spelled))


@contextmanager
def quietly():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", vf.VocabframeWarning)
        yield


def opened(source, manifest=None, **options):
    return open_corpus(source, ReadConfig(**options), manifest)


def documents_of(source, **options):
    """The documents as the reader hands them to every method, long ones joined again."""
    documents, more = [], False
    for batch in opened(source, **options).batches(BEFORE_BLANKS):
        texts = batch.texts.to_pylist()
        documents += [documents.pop() + texts[0]] if more else texts
        more = batch.more
    return documents


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
