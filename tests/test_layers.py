"""The rules of docs/architecture.md about which code may use which."""

import ast
from functools import cache
from pathlib import Path

import pytest

import vsm

SOURCE = Path(__file__).parents[1] / "src" / "vsm"
LAYERS = [
    "_base _version",
    "_native",
    "_core",
    "_runtime",
    "_sparse _labels _io",
    "_saving",
    "text matrix",
    "counting weighting similarity reference",
    "vectors",
    "decomposition",
    "embedding search",
    "evaluation plotting",
    "_legacy",
    "storage",
    "sklearn distributed",
    "__init__",
    "cli",
    "__main__",
]
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer.split()}
MAX_KERNEL_ARGUMENTS = 8


def package_of(path):
    return Path(path.relative_to(SOURCE).parts[0]).stem


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@cache
def tree(path):
    return ast.parse(path.read_text(encoding="utf-8"))


@cache
def modules():
    return sorted([*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pyi")])


def imports(path):
    """Yield each import from vsm as its dotted name without "vsm"."""
    for node in ast.walk(tree(path)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for top, *rest in (name.split(".") for name in names):
            if top == "vsm":
                yield rest if rest and rest[0] in HEIGHT else ["__init__", *rest]


each_module = pytest.mark.parametrize("path", modules(), ids=lambda p: str(p.relative_to(SOURCE)))


@each_module
def test_a_module_imports_only_from_its_own_package_or_a_lower_layer(path):
    own = package_of(path)
    assert [
        name for name in imports(path) if name[0] != own and HEIGHT[name[0]] >= HEIGHT[own]
    ] == []


@each_module
def test_private_modules_and_names_are_imported_only_inside_their_package(path):
    # The conversion of old formats builds the inner parts of other packages' objects.
    foreign = [name for name in imports(path) if package_of(path) not in (name[0], "_legacy")]
    assert [name for name in foreign if any(map(is_private, name[1:]))] == []


def test_no_file_has_the_name_of_an_exported_function():
    functions = {name for name in vsm.__all__ if type(getattr(vsm, name)).__name__ == "function"}
    assert "ppmi" in functions
    names = {Path(part).stem for path in modules() for part in path.relative_to(SOURCE).parts}
    assert functions & names == set()


@pytest.mark.parametrize("path", sorted(SOURCE.rglob("*.pyi")), ids=lambda path: path.stem)
def test_kernels_take_few_arguments(path):
    functions = [node for node in ast.walk(tree(path)) if isinstance(node, ast.FunctionDef)]
    sizes = {f.name: sum(argument.arg != "self" for argument in f.args.args) for f in functions}
    assert {name: size for name, size in sizes.items() if size > MAX_KERNEL_ARGUMENTS} == {}
