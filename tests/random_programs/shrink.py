"""Makes a failing program smaller for as long as it fails in the same way."""

from .evaluator import evaluate
from .runner import find_fault
from .tree import Node, Undefined, expand, number

LISTS = ("program", "block", "value", "printf")
EXPRESSIONS = {"variable", "map", "unary", "binary", "logical", "cast", "choice", "step", "target",
               "match", "field", "index", "call", "query", "value", "macro", "text"}
SIMPLEST = (number(1), Node("boolean", True), Node("boolean", False), Node("string", b"a"))
# The children that are names rather than values.
NAMES = {"assign": 1, "aggregate": 1, "let": 1, "step": 1, "query": 1, "request": 3, "range": 1,
         "each": 2, "address": 1, "text": 1}


def without_some(node):
    children = node.children
    removable = len(children) - (node.kind == "value")
    size = removable
    while size:
        for start in range(0, removable - size + 1, size):
            rest = children[:start] + children[start + size:]
            if rest or node.kind == "block":
                yield node.having(rest)
        size //= 2
    for place, child in enumerate(children[:removable]):
        for inner in child.children:
            if inner.kind == "block" and node.kind != "program":
                yield node.having(children[:place] + inner.children + children[place + 1:])


def simpler(node, is_value):
    """Candidates to stand in the node's place. The checker refuses those that make no sense."""
    if node.kind in LISTS or node.kind == "tuple" and not node.label:
        yield from without_some(node)
    if node.kind in ("if", "probe") and len(node.children) == 2 + (node.kind == "if"):
        yield node.having(node.children[:-1])
    if is_value and (node.kind in EXPRESSIONS or node.kind == "tuple"):
        yield from SIMPLEST
        operands = node.children[-1:] if node.kind == "value" else node.children
        yield from (child for child in operands[node.kind in ("macro", "query"):]
                    if child.kind != "call" or child.label != "strncmp")


def shrink(shell, setting, program, fault):
    """Returns the smaller program and its fault."""
    def fails(candidate):
        nonlocal fault
        try:
            found = find_fault(shell, setting, [(candidate, evaluate(candidate, setting))])
        except Undefined:
            return False
        if found and found.kind == fault.kind:
            fault = found
        return found is fault

    def reduce(node, whole, is_value):
        """`whole` makes the program from a replacement for the node."""
        while better := next((other for other in simpler(node, is_value) if fails(whole(other))),
                             None):
            node = better
        children = list(node.children)
        for place in range(node.kind == "macro", len(children)):
            def with_child(child, place=place):
                return whole(node.having([*children[:place], child, *children[place + 1:]]))

            is_statement = node.kind == "block" or node.kind == "value" and children[place + 1:]
            children[place] = reduce(children[place], with_child,
                                     place >= NAMES.get(node.kind, 0) and not is_statement)
        return node.having(children)

    def size(tree):
        return sum(1 for _ in tree.walk())

    plain = expand(program)
    program = plain if fails(plain) else program
    while size(smaller := reduce(program, lambda tree: tree, False)) < size(program):
        program = smaller
    return smaller, fault
