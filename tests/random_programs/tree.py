"""The syntax tree, and the expansion of its macros."""

from itertools import count
from typing import NamedTuple


class Undefined(Exception):
    """The program is wrong, too big, or has an outcome that the language leaves open."""


class Node:
    """`label` is whatever is not a node: a name, an operator, a literal's value.

    The checker sets `type`, and `constant` for integers that the language calls literals.
    """

    __slots__ = ("kind", "label", "children", "type", "constant")

    def __init__(self, kind, label=None, *children):
        self.kind = kind
        self.label = label
        self.children = children
        self.constant = None

    def having(self, children):
        return Node(self.kind, self.label, *children)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


class Macro(NamedTuple):
    """The label of a "macro" node, whose children are the body and then the arguments."""

    name: str
    parameters: tuple


def number(value):
    return Node("number", value) if value >= 0 else Node("unary", "-", Node("number", -value))


def variable(name):
    return Node("variable", name)


def cast(name, operand):
    return Node("cast", name, operand)


def binary(operator, left, right):
    return Node("binary", operator, left, right)


def assign(target, value):
    return Node("assign", None, target, value)


def block(statements):
    return Node("block", None, *statements)


def call(name, *arguments):
    return Node("call", name, *arguments)


def expand(root):
    """A copy without macros. Each use of one gets variables of its own."""
    uses = count()

    def copy(node, arguments, suffix):
        children = node.children
        if node.kind == "macro":
            given = [copy(child, arguments, suffix) for child in children[1:]]
            for name, argument in zip(node.label.parameters, given):
                if argument.kind != {"$": "variable", "@": "map"}.get(name[0], argument.kind):
                    raise Undefined("the wrong kind of argument")
            return copy(children[0], dict(zip(node.label.parameters, given)), f"_{next(uses)}")
        label = node.label
        if node.kind == "parameter":
            if label not in arguments:
                raise Undefined("no such parameter")
            return copy(arguments[label], {}, "")
        if suffix and node.kind in ("variable", "map"):
            label = arguments[label].label if label in arguments else label + suffix
        return Node(node.kind, label, *[copy(child, arguments, suffix) for child in children])

    return copy(root, {}, "")
