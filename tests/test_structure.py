"""The shape of the source: one word a concept, no import cycle, and no workflow named outside its own folder."""

import ast
import graphlib
import inspect
import re
from collections import Counter
from pathlib import Path

import grimp
from docs.reference import parameters_of

import inion
from inion.workflows import PACKAGES

SOURCE = Path(__file__).parent.parent / "host/inion"
TREES = {path: ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}


def test_no_two_modules_import_each_other_even_through_others():
    graph = grimp.build_graph("inion", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert imports["inion.analysis.analyze"], "The graph is of another copy of the package."
    graphlib.TopologicalSorter(imports).prepare()


def _type_names(tree):
    """Classes, and aliases such as `Starts = NDArray[np.int64]`. The stand-ins must use MicroPython's own names."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Subscript | ast.BinOp):
            yield from (
                each.id
                for each in node.targets
                if isinstance(each, ast.Name) and re.fullmatch(r"[A-Z]+[a-z]\w*", each.id)
            )


def test_no_two_types_share_a_name():
    counts = Counter(name for tree in TREES.values() for name in _type_names(tree))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_report_the_command_line_and_the_study_name_no_workflow():
    # "quality" is also the default, and a field of every result. The demo shows particular workflows.
    shared = [path for folder in ("report", "study", "figures") for path in (SOURCE / folder).rglob("*.py")]
    for path in [*shared, SOURCE / "cli/analyze.py"]:
        nodes = list(ast.walk(TREES[path]))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        assert not [module for module in modules for package in PACKAGES.values() if module.startswith(package)], path
        compared = {
            ast.literal_eval(side)
            for node in nodes
            if isinstance(node, ast.Compare)
            for side in node.comparators
            if isinstance(side, ast.Constant)
        }
        assert compared.isdisjoint(PACKAGES), path


def test_every_public_name_explains_its_parameters_and_has_an_example():
    for name in inion.__all__:
        value = getattr(inion, name)
        text = inspect.getdoc(value)
        assert ">>>" in text, name
        assert [each for each in parameters_of(value) if each.name not in text] == [], name


def test_no_folder_has_over_twenty_files():
    counts = Counter(path.parent for path in SOURCE.rglob("*.*") if "__pycache__" not in path.parts)
    assert [folder for folder, count in counts.items() if count > 20] == []
