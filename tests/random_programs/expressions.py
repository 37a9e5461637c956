"""Generates expressions of a given shape.

A shape is "integer", "bool", "string", the name of an array type, or a Fields or Address.
"""

import contextlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from . import literals
from .checker import READABLE
from .rules import ARITHMETIC, COMPARISONS, named_type
from .tree import Macro, Node, binary, call, cast, number, variable

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64, 64)]
ARRAYS = ["uint8[2]", "uint8[4]", "int8[8]", "uint8[8]", "int16[2]", "uint16[4]", "int32[2]"]
OPERATORS = [*ARITHMETIC, "+", "-"]
CHOICES = ["{} ? {} : {}"] * 3 + ["if ({}) {{ {} }} else {{ {} }}"]
STEPS = ["{}++", "{}--", "++{}", "--{}"]


class Fields(NamedTuple):
    shapes: tuple
    names: tuple


class Address(NamedTuple):
    shape: object


class Name(NamedTuple):
    """A variable, a map or a macro's parameter."""

    text: str
    shape: object
    writable: bool = True
    declared: str = None
    key: object = None
    aggregation: tuple = None


@dataclass
class Context:
    """What may be used at a place in the program."""

    variables: list = field(default_factory=list)
    maps: list = field(default_factory=list)
    jumps: tuple = ("return",)
    loops: int = 0
    ordered: bool = True  # false in a loop over a map, whose order is not known
    makes_maps: bool = True
    totals: tuple = ()  # what such a loop may add to


def is_literal(node):
    """Or may be one, once macros are expanded."""
    if node.kind in ("unary", "binary"):
        return all(map(is_literal, node.children))
    if node.kind in ("choice", "field", "tuple"):
        return any(map(is_literal, node.children))
    if node.kind in ("value", "macro"):
        return is_literal(node.children[-1 if node.kind == "value" else 0])
    return node.kind in ("number", "parameter")


class Expressions:
    """A subclass provides statements()."""

    def __init__(self, random, prefix, setting):
        self.random = random
        self.setting = setting
        self.prefix = prefix
        self.context = Context()
        self.serial = 0
        self.macros = []
        self.reorders_records = self.chance(0.7)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    @contextlib.contextmanager
    def scope(self, **changes):
        outer = self.context
        self.context = replace(outer, **{"variables": list(outer.variables), **changes})
        yield
        self.context = outer

    def one_of(self, weights, *arguments):
        """Calls one of the methods named. One that has nothing to work with returns None."""
        while True:
            name, = self.random.choices(list(weights), weights.values())
            result = getattr(self, name)(*arguments)
            if result is not None:
                return result

    def pick(self, candidates):
        return self.random.choice(candidates) if candidates else None

    def shape(self, depth=2):
        kind = self.random.random()
        if kind < 0.005 and depth < 2:
            return Fields((), None)
        if kind < 0.2 and depth:
            shapes = tuple(self.shape(depth - 1) for _ in range(self.pick((1, 2, 2, 2, 3, 3))))
            return Fields(shapes, tuple("xyz"[:len(shapes)]) if self.chance(0.35) else None)
        if kind < 0.72:
            return "integer"
        return "string" if kind < 0.89 else "bool" if kind < 0.96 else self.pick(ARRAYS)

    def known_shape(self):
        known = self.pick(self.context.variables + self.context.maps)
        if known and not isinstance(known.shape, Address) and self.chance(0.7):
            return known.shape
        return self.shape()

    def expression(self, shape, depth):
        if depth <= 0 or self.chance(0.15):
            return (self.chance(0.75) and self.read(shape, 0)) or self.literal(shape, 0)
        own = {
            "integer": {"arithmetic": 40, "unary": 7, "integer_cast": 14, "step": 5, "measure": 5,
                        "element": 3, "otherwise": 2, "swap": 1},
            "bool": {"comparison": 30, "equality": 12, "logical": 14, "negation": 5, "search": 9,
                     "query": 10},
            "string": {"concatenation": 5, "literal": 10, "text": 8, "otherwise": 1},
        }.get(shape, {"literal": 30})
        return self.one_of({"read": 14, "choice": 5, "value": 2, "macro": 1.5, "part": 0.5, **own},
                           shape, depth - 1)

    def integer(self, depth):
        return self.expression("integer", depth)

    def condition(self, depth):
        return self.expression("bool" if self.chance(0.8) else "integer", max(depth, 1))

    def test(self, depth):
        return self.expression("string", depth) if self.chance(0.04) else self.condition(depth)

    def bounded(self, depth, limit):
        """From 0 to limit - 1."""
        return binary("%", cast("uint64", self.integer(depth)), limit)

    def literal(self, shape, depth):
        if shape == "integer":
            value = number(literals.integer(self.random))
            return cast(self.pick(INTEGERS), value) if self.chance(0.25) else value
        if shape == "bool":
            return Node("boolean", self.chance(0.5))
        if shape == "string":
            return Node("string", literals.string(self.random))
        if isinstance(shape, Fields):
            order = list(range(len(shape.shapes)))
            if shape.names and self.reorders_records and self.chance(0.4):
                self.random.shuffle(order)
            return Node("tuple", shape.names and tuple(shape.names[place] for place in order),
                        *[self.expression(shape.shapes[place], depth) for place in order])
        array = named_type(shape)
        return cast(shape, cast(f"uint{array.length * array.element.bits}", self.integer(depth)))

    def key(self, shape, depth):
        """Often from a small set, so that keys meet again."""
        if shape == "integer" and self.chance(0.6):
            if self.chance(0.6):
                return number(self.random.randint(0, 2))
            return binary(self.pick("%&"), self.integer(depth), number(3))
        if shape == "string" and self.chance(0.5):
            return Node("string", self.pick((b"a", b"ab")))
        if isinstance(shape, Fields) and self.chance(0.7):
            return Node("tuple", shape.names, *[self.key(part, 0) for part in shape.shapes])
        return self.expression(shape, depth)

    def place(self, name, depth):
        if name.text[0] == "@":
            return Node("map", name.text, *[self.key(name.key, depth)] if name.key else [])
        return Node("variable" if name.text[0] == "$" else "parameter", name.text)

    def path(self, whole, wanted):
        """The fields and pointers that lead from one shape to another, or None."""
        if whole == wanted:
            return []
        steps = []
        if isinstance(whole, Address):
            steps = [(("target", None), whole.shape)]
        elif isinstance(whole, Fields):
            steps = [(("field", whole.names[place] if whole.names else place), part)
                     for place, part in enumerate(whole.shapes)]
        return self.pick([[step, *rest] for step, part in steps
                          if (rest := self.path(part, wanted)) is not None])

    def read(self, shape, depth):
        names = self.context.variables
        if depth >= 0 and self.chance(0.25):
            names = [name for name in self.context.maps
                     if not name.aggregation or name.aggregation[0] in READABLE]
        for name in self.random.sample(names, min(len(names), 6)):
            path = self.path(name.shape, shape)
            if path is not None:
                if name.key and self.chance(0.3):
                    return None  # so that keys do not nest without end
                node = self.place(name, depth)
                for kind, label in path:
                    node = Node(kind, label, node)
                return node
        return None

    def writable(self, shape=None):
        names = self.context.maps if self.chance(0.35) else self.context.variables
        return self.pick([name for name in names if name.writable and not name.aggregation
                          and shape in (None, name.shape)])

    def choice(self, shape, depth):
        return Node("choice", self.pick(CHOICES), self.test(depth), self.expression(shape, depth),
                    self.expression(shape, depth))

    def otherwise(self, shape, depth):
        return Node("choice", "{} ?: {}", self.expression(shape, depth),
                    self.expression(shape, depth))

    def text(self, _, depth):
        """Read through an address, as from a traced program, and so of the greatest capacity."""
        name = self.pick([name for name in self.context.variables
                          if name.shape == "string" and name.text[0] == "$"])
        size = self.pick((None, None, number(self.pick((1, 2, *literals.LENGTHS)))))
        if self.chance(0.2):
            size = binary("+", self.bounded(0, number(20)), number(1))
        return name and Node("text", None, variable(name.text), *filter(None, [size]))

    def value(self, shape, depth):
        with self.scope(makes_maps=False):
            return Node("value", None, *self.statements(self.random.randint(0, 2), depth),
                        self.expression(shape, depth))

    def part(self, shape, depth):
        whole = Fields((self.shape(0), shape), self.pick((None, ("x", "y"))))
        return Node("field", "y" if whole.names else 1, self.expression(whole, depth))

    def macro(self, shape, depth):
        """Defines a macro, or uses one again. It may change its arguments, so order matters."""
        if not self.context.ordered or self.context.loops > 2:
            return None
        known = self.pick([macro for macro in self.macros if macro[0] == shape])
        _, label, body, parameters = known or self.define_macro(shape, depth)
        arguments = [self.argument(parameter, depth) for parameter in parameters]
        return Node("macro", label, body, *arguments) if all(arguments) else None

    def define_macro(self, shape, depth):
        parameters = [Name(f"e{place}", self.known_shape(), writable=False)
                      for place in range(self.random.randint(0, 2))]
        if (name := self.writable()) and not name.declared:
            parameters.append(name._replace(text=name.text[0] + "given"))
        label = Macro(self.fresh(self.prefix + "f"), tuple(name.text for name in parameters))
        with self.scope(variables=[name for name in parameters if name.text[0] != "@"],
                        maps=[name for name in parameters if name.text[0] == "@"],
                        jumps=(), loops=4):
            # Starting again makes its variables' names those of its caller's.
            serial, self.serial = self.serial, 0
            body = self.value(shape, depth)
            self.serial = serial
        self.macros.append((shape, label, body, parameters))
        return self.macros[-1]

    def argument(self, parameter, depth):
        if parameter.text[0] == "e":
            # What is used twice must declare nothing.
            node = self.expression(parameter.shape, min(depth, 1))
            return None if any(part.kind == "value" for part in node.walk()) else node
        name = self.pick([name for name in self.context.variables + self.context.maps
                          if name._replace(text=name.text[0] + "given") == parameter])
        return name and Node("map" if name.text[0] == "@" else "variable", name.text)

    def arithmetic(self, _, depth):
        right = self.expression("bool" if self.chance(0.03) else "integer", depth)
        return binary(self.pick(OPERATORS), self.integer(depth), right)

    def unary(self, _, depth):
        return Node("unary", self.pick("-~"), self.integer(depth))

    def integer_cast(self, _, depth):
        if self.chance(0.08):
            array = named_type(name := self.pick(ARRAYS))
            return cast(f"{self.pick(('', 'u'))}int{array.length * array.element.bits}",
                        self.expression(name, depth))
        return cast(self.pick(INTEGERS),
                    self.expression("bool" if self.chance(0.2) else "integer", depth))

    def swap(self, _, depth):
        return call("bswap", cast(self.pick(INTEGERS), self.integer(depth)))

    def step(self, _, depth):
        name = self.writable("integer")
        return name and Node("step", self.pick(STEPS), self.place(name, depth))

    def measure(self, _, depth):
        if self.chance(0.25):
            name = self.pick([name for name in self.context.maps if name.key])
            return name and Node("query", "len", Node("map", name.text))
        if self.chance(0.55):
            return call("strlen", self.expression("string", depth))
        return call("strstr", self.expression("string", depth), self.expression("string", 0))

    def element(self, _, depth):
        if self.chance(0.4):
            text = self.read("string", -1)
            return text and Node("index", None, text,
                                 self.bounded(0, binary("+", call("strlen", text), number(1))))
        shape = self.pick([name.shape for name in self.context.variables if name.shape in ARRAYS]
                          or ARRAYS)
        length = named_type(shape).length
        index = (number(self.random.randrange(length)) if self.chance(0.5)
                 else self.bounded(depth, number(length)))
        return Node("index", None, self.expression(shape, depth), index)

    def comparison(self, _, depth):
        return binary(self.pick(list(COMPARISONS)), self.integer(depth), self.integer(depth))

    def equality(self, _, depth):
        shape = "string" if self.chance(0.4) else self.known_shape()
        return binary(self.pick(("==", "!=")), self.expression(shape, depth),
                      self.expression(shape, depth))

    def logical(self, _, depth):
        return Node("logical", self.pick(("&&", "||")), self.condition(depth),
                    self.expression(self.pick(("bool", "integer")), depth))

    def negation(self, _, depth):
        operand = self.expression(self.pick(("bool", "integer")), depth)
        return Node("unary", "!", operand) if self.chance(0.6) else cast("bool", operand)

    def search(self, _, depth):
        text = self.expression("string", depth)
        if self.chance(0.35):
            pattern = literals.regular_expression(self.random)
            return Node("match", (self.pick(("=~", "!~")), pattern), text)
        other = self.expression("string", depth)
        if self.chance(0.5):
            return call("strcontains", text, other)
        length = number(self.pick((0, 1, 2, 3, *literals.LENGTHS, 1000)))
        if self.chance(0.3):
            length = self.bounded(depth, number(40))
        # Only whether the result is zero is defined.
        return cast("bool", call("strncmp", text, other, length))

    def query(self, _, depth):
        name = self.pick([name for name in self.context.maps if name.key])
        if not name:
            return None
        arguments = Node("map", name.text), self.key(name.key, depth)
        result = self.writable(name.shape)
        if result and result.text[0] == "$" and not name.aggregation and self.chance(0.6):
            return Node("query", "find", *arguments, variable(result.text))
        return Node("query", "delete" if name.writable and self.chance(0.4) else "has_key",
                    *arguments)

    def concatenation(self, _, depth):
        return call("str_concat", self.expression("string", depth), self.expression("string", 0))
