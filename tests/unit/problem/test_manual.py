import ast
import re

from tests.support.components import ROOT

CODE = re.compile(r"[a-z0-9]+(-[a-z0-9]+)+")


def string_constants():
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and node.args and ast.unparse(node.func) == "Problem":
                for each in ast.walk(node.args[0]):
                    if isinstance(each, ast.Constant):
                        yield each.value, True
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value, False


def test_the_manual_has_every_code_and_no_other():
    documented = re.findall(r"^\| `([^`]+)` \|", (ROOT / "docs/problems.md").read_text(), re.M)
    constants = list(string_constants())
    raised = {text for text, is_code in constants if is_code}

    assert all(CODE.fullmatch(code) for code in raised)
    assert len(documented) == len(set(documented))
    assert raised - set(documented) == set()
    assert set(documented) - {text for text, _ in constants} == set()
