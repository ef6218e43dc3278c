"""The rules of docs/architecture.md that the import contracts do not hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import modelspec

ROOT = Path(modelspec.__file__).parent
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def nodes(kind):
    return [(p, n) for p, tree in TREES.items() for n in ast.walk(tree) if isinstance(n, kind)]


def test_no_module_is_in_an_import_circle():
    graph = grimp.build_graph("modelspec", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_a_class_name_is_used_once():
    uses = Counter(node.name for _, node in nodes(ast.ClassDef))
    assert [name for name, count in uses.items() if count > 1] == []


def test_only_its_own_folder_asks_what_class_a_loss_penalty_response_or_term_is():
    homes = {
        node.name: path.parts[0]
        for path, node in nodes(ast.ClassDef)
        if path.parts[0] in ("objective", "terms")
    }
    tests = [(path, node.cls) for path, node in nodes(ast.MatchClass)] + [
        (path, node.args[1])
        for path, node in nodes(ast.Call)
        if getattr(node.func, "id", "") in ("isinstance", "issubclass")
    ]
    named = [(p, n.id) for p, test in tests for n in ast.walk(test) if isinstance(n, ast.Name)]
    assert [(p, name) for p, name in named if homes.get(name, p.parts[0]) != p.parts[0]] == []
