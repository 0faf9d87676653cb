"""Prints `PATH NAME LAST_LINE` for each function under a folder, as tree-sitter's grammars see them.

Functions inside other functions are left out, and so are files that the grammar cannot parse.
"""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Language, Node, Parser

GRAMMARS = {
    ".py": "python",
    ".js": "javascript",
    ".ts": "typescript:_typescript",
    ".tsx": "typescript:_tsx",
    ".rs": "rust",
    ".go": "go",
    ".java": "java",
    ".cs": "c_sharp",
    ".c": "c",
    ".h": "cpp",
    ".cpp": "cpp",
    ".rb": "ruby",
    ".bash": "bash",
}
FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "function_item",
    "method",
    "singleton_method",
    "method_definition",
    "method_declaration",
    "constructor_declaration",
}
CLOSURES = {
    "arrow_function",
    "function_expression",
    "lambda_expression",
    "object_creation_expression",
    "object",
}


def name_of(node: Node) -> str:
    while node.type != "setter" and (
        inner := node.child_by_field_name("name") or node.child_by_field_name("declarator")
    ):
        node = inner
    if node.type == "reference_declarator":
        return name_of(node.named_children[0])
    return (node.text or b"").decode().lstrip("#")


def functions(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        if child.type in FUNCTIONS:
            yield child
        elif child.type not in CLOSURES:
            yield from functions(child)


def main() -> None:
    for path in sorted(Path(sys.argv[1]).rglob("*")):
        if path.suffix not in GRAMMARS or not path.is_file():
            continue
        module, _, dialect = GRAMMARS[path.suffix].partition(":")
        grammar = getattr(importlib.import_module(f"tree_sitter_{module}"), f"language{dialect}")()
        root = Parser(Language(grammar)).parse(path.read_bytes()).root_node
        for node in [] if root.has_error else functions(root):
            print(path, name_of(node), node.end_point.row + 1, sep="\t")


if __name__ == "__main__":
    main()
