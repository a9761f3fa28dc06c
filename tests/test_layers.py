"""A module imports from its own layer or a lower one, and no imports form a cycle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "vsm"
LAYERS = [
    "_core _native",
    "_support _version",
    "text matrix counting weighting decomposition vectors reference",
    "embedding folding search linguistics evaluation plotting storage _legacy"
    " sklearn rank_bm25 distributed cli __init__ __main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {path.relative_to(SOURCE).with_suffix("").parts: path for path in SOURCE.rglob("*.py")}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "vsm":
            for alias in node.names:
                parts = (*node.module.split(".")[1:], alias.name)
                is_module = parts in MODULES or parts == ("_core",)
                yield parts if is_module else parts[:-1] or ("__init__",)
        elif isinstance(node, ast.Import) and "vsm" in (alias.name for alias in node.names):
            yield ("__init__",)


def test_imports_go_down_and_form_no_cycle():
    graph = {module: set(imports(path)) for module, path in MODULES.items()}
    upward = [(a, b) for a in graph for b in graph[a] if HEIGHT[b[0]] > HEIGHT[a[0]]]
    assert upward == []
    TopologicalSorter(graph).prepare()
