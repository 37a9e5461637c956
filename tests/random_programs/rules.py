"""Types, and the rules of arithmetic.

An inferred integer has only a sign here. The language promises that such a variable is wide enough
for all that it is given, so one that is too narrow shows as a wrong value.
"""

import functools
import operator
import re
from dataclasses import dataclass

from .tree import Undefined, number

LONGEST_STRING = 1000


@dataclass(frozen=True)
class Integer:
    signed: bool
    bits: int = 64
    yielding: bool = False  # only ever literals that are not negative; joins as unsigned too

    def wrap(self, value):
        value &= (1 << self.bits) - 1
        return value - (1 << self.bits) if self.signed and value >> (self.bits - 1) else value


@dataclass(frozen=True)
class Boolean:
    signed = False
    yielding = False


@dataclass(frozen=True)
class String:
    longest: int


@dataclass(frozen=True)
class Tuple:
    fields: tuple
    names: tuple = None  # of a record

    def position(self, name):
        if name not in (self.names or range(len(self.fields))):
            raise Undefined("no such field")
        return self.names.index(name) if self.names else name


@dataclass(frozen=True)
class Array:
    element: Integer
    length: int


@dataclass(frozen=True)
class Pointer:
    target: object  # the node whose address was taken, or one of the same type


@dataclass(frozen=True)
class Aggregation:
    function: str
    settings: tuple
    integer: Integer


SIGNED = Integer(True)
UNSIGNED = Integer(False)
YIELDING = Integer(True, yielding=True)
BOOLEAN = Boolean()
ONE = number(1)
ONE.type, ONE.constant = YIELDING, 1
UNARY = {"-": operator.neg, "~": operator.invert}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
               ">": operator.gt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_,
              "|": operator.or_, "^": operator.xor,
              "<<": lambda left, right: left << (right % 64),
              ">>": lambda left, right: left >> (right % 64),
              "/": lambda left, right: divide(left, right) if right else 1,
              "%": lambda left, right: left - right * divide(left, right) if right else 1}


def divide(left, right):
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


@functools.cache
def named_type(name):
    if name == "bool":
        return BOOLEAN
    unsigned, bits, length = re.fullmatch(r"(u?)int(\d+)(?:\[(\d+)\])?", name).groups()
    integer = Integer(not unsigned, int(bits))
    return Array(integer, int(length)) if length else integer


def literal_type(value):
    return SIGNED if value < 0 else UNSIGNED if value >> 63 else YIELDING


def is_signed(node):
    """As an operand. A literal that is not negative goes along with the other one."""
    return node.type.signed and not (node.type.yielding and node.constant is not None)


def are_signed(left, right):
    """Beside an unsigned operand, so does a variable that holds nothing but such literals."""
    if left.type.signed != right.type.signed:
        return any(node.type.signed and not node.type.yielding for node in (left, right))
    return is_signed(left) or is_signed(right)


def result_type(symbol, left, right):
    if symbol in ("<<", ">>") and not left.type.signed:
        return UNSIGNED
    return SIGNED if symbol == "-" or are_signed(left, right) else UNSIGNED


def step_operator(node):
    return "-" if "-" in node.label else "+"


def join(left, right):
    """The type that holds both. Records keep the order of the left."""
    if left is None or left is right:
        return right
    if type(left) is not type(right):
        raise Undefined("types of different kinds")
    match left:
        case Integer():
            if left.yielding and right.yielding:
                return YIELDING
            signed = any(kind.signed and not kind.yielding for kind in (left, right))
            return SIGNED if signed else UNSIGNED
        case String():
            return String(max(left.longest, right.longest))
        case Tuple() if len(left.fields) == len(right.fields):
            names = left.names or range(len(left.fields))
            return Tuple(tuple(join(field, right.fields[right.position(name)])
                               for name, field in zip(names, left.fields)), left.names)
        case Aggregation() if (left.function, left.settings) == (right.function, right.settings):
            return Aggregation(left.function, left.settings, join(left.integer, right.integer))
    if left != right:
        raise Undefined("types that do not join")
    return left


def stored(kind):
    """The type of what is read from a variable or map."""
    match kind:
        case Integer(yielding=False):
            return SIGNED if kind.signed else UNSIGNED
        case Tuple():
            return Tuple(tuple(map(stored, kind.fields)), kind.names)
        case Aggregation():
            return SIGNED if kind.integer.signed else UNSIGNED
    return kind


def convert(value, old, new):
    match new:
        case Integer():
            return new.wrap(value)
        case Tuple():
            positions = map(old.position, new.names or range(len(new.fields)))
            return tuple(convert(value[position], old.fields[position], field)
                         for position, field in zip(positions, new.fields))
    return value


def zero(kind):
    match kind:
        case Boolean():
            return False
        case String():
            return b""
        case Tuple():
            return tuple(map(zero, kind.fields))
        case Array():
            return (0,) * kind.length
    return 0
