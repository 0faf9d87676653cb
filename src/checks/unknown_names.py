"""Prints the names that a Python file reads and nothing defines, without running it."""

import builtins
import symtable
import sys
from pathlib import Path

source = Path(sys.argv[1]).read_text(encoding="utf-8-sig", errors="replace")
scopes = [symtable.symtable(source, sys.argv[1], "exec")]
for scope in scopes:
    scopes.extend(scope.get_children())
symbols = [(scope, symbol) for scope in scopes for symbol in scope.get_symbols()]
defined = {
    symbol.get_name()
    for scope, symbol in symbols
    if (symbol.is_assigned() or symbol.is_imported()) and (scope is scopes[0] or symbol.is_declared_global())
}
read = {
    symbol.get_name()
    for _, symbol in symbols
    if symbol.is_referenced() and symbol.is_global() and not symbol.is_local()
}
# Such an import may bring any name.
if "import *" not in source:
    print(*sorted(name for name in read - defined - set(dir(builtins)) if not name.startswith("__")))
