import ast

from support import ROOT

SOURCE = ROOT / "src/vocabframe"
# A module may import from its own layer and from those before it.
LAYERS = [
    {"errors", "display", "validation", "config", "hashing", "progress", "locking", "counted"},
    {"corpus", "scan", "vocabulary", "scripts", "layout", "native"},
    {"engine"},
    {"artifacts"},
    {"counting"},
    {"subword"},
    {"checkpoint"},
    {"methods", "coding", "inspection"},
    {"__init__", "__main__", "cli"},
]


def layer(name):
    return next(index for index, names in enumerate(LAYERS) if name in names)


def test_imports_point_one_way():
    backwards = []
    for path in SOURCE.rglob("*.py"):
        own = layer(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "vocabframe":
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                if any(name != "__version__" and layer(name) > own for name in names):
                    backwards.append(f"{path.name} imports {node.module}")
    assert backwards == []
