import ast
import re
import subprocess
import sys

import pytest
from support import ROOT

import vocabframe as vf
from vocabframe.cli import parsing
from vocabframe.cli.main import COMMANDS
from vocabframe.methods import METHODS

SOURCE = ROOT / "src/vocabframe"
MODULES = {path.relative_to(SOURCE): path.read_text("utf-8") for path in SOURCE.rglob("*.py")}
FOLDERS = {place.split(".")[0] for place in METHODS.values()}
# A module may import from its own layer and from those before it.
LAYERS = [
    {"errors", "stored"},
    {"show", "settings"},
    {"native", "corpus", "scan", "text", "vocabulary"},
    {"storage"},
    {"engine"},
    {"counts"},
    {"result"},
    {"tokenizer"},
    {"formats", "learners"},
    {"model"},
    {"methods"},
    {"encoding"},
    {"inspection"},
    {"__init__", "__main__", "cli"},
]


def layer(name):
    """A public name, such as `vocabframe.build`, is of the last layer."""
    return next((at for at, names in enumerate(LAYERS) if name in names), len(LAYERS) - 1)


def imported(code, package):
    """The dotted names below `vocabframe` that code imports, however it spells that."""
    for node in ast.walk(ast.parse(code)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["vocabframe", *package][: len(package) + 2 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            names = [[*base, alias.name] for alias in node.names]
        for top, *rest in names:
            if top == "vocabframe" and rest != ["__version__"]:
                yield rest or ["__init__"]


def all_imports():
    for path, code in MODULES.items():
        yield from ((path, name) for name in imported(code, path.parts[:-1]))


def compared(code):
    """The texts that code compares something with, matches against or looks up by."""
    for node in ast.walk(ast.parse(code)):
        parts = node.keys if isinstance(node, ast.Dict) else []
        parts = [node] if isinstance(node, ast.Compare | ast.MatchValue) else parts
        for part in filter(None, parts):
            yield from (n.value for n in ast.walk(part) if isinstance(n, ast.Constant))


@pytest.mark.parametrize(
    "code",
    [
        "import vocabframe.cli.main",
        "def f():\n  from vocabframe import cli",
        "from ..cli import main",
        "from .. import cli",
    ],
)
def test_every_spelling_of_an_import_is_seen(code):
    assert [name[0] for name in imported(code, ["engine"])] == ["cli"]


@pytest.mark.parametrize("code", ["a == 'trim'", "a in ('x', 'trim')", "{'trim': 1}[a]"])
def test_every_spelling_of_a_comparison_is_seen(code):
    assert "trim" in compared(code)


def test_every_module_has_a_layer():
    assert {path.parts[0].removesuffix(".py") for path in MODULES} <= set().union(*LAYERS)


def test_imports_point_one_way():
    own = {path: layer(path.parts[0].removesuffix(".py")) for path in MODULES}
    assert [(path, name) for path, name in all_imports() if layer(name[0]) > own[path]] == []


def test_formats_and_learners_do_not_know_each_other():
    pairs = {frozenset((path.parts[0], name[0])) for path, name in all_imports()}
    assert {"formats", "tokenizer"} in pairs and {"formats", "learners"} not in pairs


def reads_tokenizer_json(code):
    """Whether code parses a tokenizer's text, or looks something up by a key of that JSON."""
    keys = "vocab|merges|added_tokens|normalizer|pre_tokenizer|post_processor|unk_id|behavior"
    lookup = rf"""(\[|\.get\()["']({keys})["'][\]),]"""
    return re.search(
        rf"exact_json|of_document|loads\(.*(spec\.text|to_str)|(?<=[a-z\])]){lookup}", code
    )


@pytest.mark.parametrize(
    "code", ['model["vocab"]', "a[0].get('merges', [])", "json.loads(self.spec.text)"]
)
def test_every_way_into_the_json_is_seen(code):
    assert reads_tokenizer_json(code)


def test_only_the_typed_model_knows_the_json_of_a_tokenizer():
    outside = {path: code for path, code in MODULES.items() if path.parts[0] != "tokenizer"}
    assert [str(path) for path, code in outside.items() if reads_tokenizer_json(code)] == []


def test_results_run_nothing():
    used = {tuple(name[:2]) for path, name in all_imports() if path.parts[0] == "result"}
    assert {name for name in used if name[0] == "engine"} == {("engine", "forks")}
    assert ("counts", "counts") in used and ("counts", "counting") not in used


def test_few_modules_lie_at_the_top():
    assert len([path for path in MODULES if len(path.parts) == 1]) <= 6


def test_only_the_table_tells_methods_apart():
    outside = {path: code for path, code in MODULES.items() if str(path) != "methods/__init__.py"}
    assert [path for path, code in outside.items() if METHODS.keys() & set(compared(code))] == []


def test_only_the_table_reaches_into_a_method():
    """Without its classes, no `isinstance` can tell methods apart either."""
    public = {"__init__.py", *(f"cli/{name}.py" for name in ("building", "resizing", "training"))}
    public |= {f"inspection/{name}.py" for name in ("contexts", "trends", "sizes")}  # of one method
    reaching = {
        (str(path), name[1])
        for path, name in all_imports()
        if name[0] == "methods" and name[1:] and name[1] in FOLDERS
        if path.parts[:2] != tuple(name[:2]) and str(path) not in public
    }
    assert reaching == set()


def test_no_message_spells_a_flag():
    """Python would be told of it. `Flag` has both spellings."""
    spelling = [
        (str(path), node.lineno)
        for path, code in MODULES.items()
        if path.parts[0] != "cli"
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Call) and re.search("Error$|^notify$", ast.unparse(node.func))
        if re.search(r"(?<!ray start)[ '(]--[a-z]", ast.unparse(node))
    ]
    assert spelling == []


def test_every_flag_in_a_message_exists():
    known = {name for job in COMMANDS.values() for name in parsing.options_of(job)}
    named = {name for code in MODULES.values() for name in re.findall(r"Flag\(.(\w+)['\"]", code)}
    assert len(named) > 40 and named - known <= set(vf.SelectionConfig.options) | {"pad_id"}


def test_a_build_loads_no_other_method():
    script = "import sys, vocabframe as vf; vf.build(iter(['a'])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in FOLDERS if f"vocabframe.methods.{name}" in loaded] == ["frequency"]
