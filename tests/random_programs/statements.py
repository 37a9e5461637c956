"""Generates statements. Each method returns a list of them, or None if it has nothing to use."""

from . import literals
from .checker import READABLE
from .expressions import (CHOICES, INTEGERS, OPERATORS, Address, Expressions, Fields, Name,
                          is_literal)
from .tree import Node, assign, binary, block, cast, number, variable

DEEPEST_LOOP = 5
MOST_MAPS = 30
SIMPLE = {"declaration": 14, "assignment": 12, "compound": 10, "new_map": 5, "aggregation": 7,
          "printing": 9, "printf": 4, "effect": 6, "pointer": 2, "request": 1.5, "total": 25}
NESTED = {"branch": 11, "jump": 4, "range_loop": 4, "map_loop": 8, "while_loop": 2, "unrolled": 1,
          "late_declaration": 2, "declaration_in_branches": 3, "pruning": 1.5, "copying": 1.5}


def read_only(names):
    return [name._replace(writable=False) for name in names]


class Statements(Expressions):
    maps_made = 0

    def statements(self, count, depth):
        weights = SIMPLE | NESTED if depth > 0 else SIMPLE
        return [node for _ in range(count) for node in self.one_of(weights, depth)]

    def body(self, depth, *names, **changes):
        with self.scope(**changes):
            self.context.variables += names
            return block(self.statements(self.random.randint(1, 3), depth - 1))

    def depth(self, depth):
        """For an expression in a statement."""
        return self.random.randint(0, min(depth + 1, 3))

    def declare(self, shape, **details):
        self.context.variables.append(Name(self.fresh("$v"), shape, **details))
        return variable(self.context.variables[-1].text)

    def new_map_name(self):
        self.maps_made += 1
        return f"@{self.prefix}m{self.maps_made}"

    def fitting(self, declared, shape, depth):
        """A literal that a declared type cannot hold would be an error."""
        value = self.expression(shape, self.depth(depth))
        return cast(self.pick(INTEGERS), value) if declared and is_literal(value) else value

    def declaration(self, depth):
        shape = self.known_shape() if self.chance(0.3) else self.shape()
        declared = self.pick(INTEGERS) if shape == "integer" and self.chance(0.3) else None
        value = self.fitting(declared, shape, depth)
        target = self.declare(shape, declared=declared)
        if declared and self.chance(0.1):
            return [Node("let", declared, target)]
        if declared or self.chance(0.2):
            return [Node("let", declared, target, value)]
        return [assign(target, value)]

    def late_declaration(self, depth):
        shape = self.shape()
        condition, value = self.condition(depth - 1), self.expression(shape, depth - 1)
        target = self.declare(shape)
        return [Node("let", None, target),
                Node("if", None, condition, block([assign(target, value)]))]

    def declaration_in_branches(self, depth):
        # Otherwise a reordered record has the order in which it was first written. With this, the
        # order is one that the language leaves open.
        if self.reorders_records:
            return None
        shape, condition = self.shape(), self.condition(depth - 1)
        values = [self.expression(shape, depth - 1) for _ in range(2)]
        target = self.declare(shape)
        return [Node("if", None, condition, *[block([assign(target, value)]) for value in values])]

    def assignment(self, depth):
        name = self.writable()
        return name and [assign(self.place(name, self.depth(depth - 1)),
                                self.fitting(name.declared, name.shape, depth))]

    def compound(self, depth):
        name = self.writable("integer")
        return name and [Node("assign", self.pick(OPERATORS), self.place(name, depth - 1),
                              self.integer(self.depth(depth)))]

    def may_make_map(self):
        return self.context.makes_maps and self.maps_made < (8 if self.setting.live else MOST_MAPS)

    def new_map(self, depth):
        if not self.may_make_map():
            return None
        name = Name(self.new_map_name(), self.shape(), key=self.chance(0.7) and self.shape())
        nodes = [assign(self.place(name, 1), self.expression(name.shape, self.depth(depth)))
                 for _ in range(self.random.randint(1, 3 if name.key else 1))]
        self.context.maps.append(name)
        return nodes

    def new_aggregation(self):
        function = self.pick(("count", "sum", "sum", "min", "max", "avg", "stats", "hist", "lhist"))
        settings = ()
        if function == "hist" and self.chance(0.4):
            settings = (self.random.randint(0, 5),)
        if function == "lhist":
            low, step = self.pick((0, 0, 1, 5, 1024)), self.pick((1, 2, 3, 10, 512, 1 << 31))
            settings = (low, low + step * self.random.randint(1, 8), step)
        return Name(self.new_map_name(), "integer", key=self.chance(0.55) and self.shape(),
                    aggregation=(function, *settings))

    def sample(self, name, depth):
        values = [] if name.aggregation[0] == "count" else [self.integer(self.depth(depth))]
        if name.aggregation[0] == "hist" and self.chance(0.9):
            # Most of the time a histogram is kept to a few rows.
            values = [binary("%", values[0], number(self.pick((9, 70, 3000))))]
        return Node("aggregate", name.aggregation, self.place(name, depth - 1), *values)

    def aggregation(self, depth):
        name = self.pick([name for name in self.context.maps if name.aggregation and name.writable])
        if name and self.chance(0.6):
            return [self.sample(name, depth)]
        if not self.may_make_map():
            return None
        name = self.new_aggregation()
        nodes = [self.sample(name, depth) for _ in range(self.random.randint(1, 3))]
        self.context.maps.append(name)
        return nodes

    def show(self, value):
        """print(@name) would print the map, and only later."""
        alone = value.kind in ("map", "parameter", "macro") or self.context.jumps == ()
        return Node("print", None, Node("tuple", None, value) if alone else value)

    def printing(self, depth):
        if not self.context.ordered:
            return None
        return [self.show(self.expression(self.known_shape(), self.depth(depth) + 1))]

    def printf(self, depth):
        if not self.context.ordered:
            return None
        pieces = []
        for _ in range(self.random.randint(1, 3)):
            text = literals.conversion(self.random)
            if text.endswith(b"c"):
                value = binary("+", self.bounded(0, number(95)), number(32))
            else:
                value = self.expression("string" if text.endswith(b"s") else "integer",
                                        self.depth(depth - 1))
            pieces.append(Node("piece", text, value))
        return [Node("printf", None, *pieces)]

    def effect(self, depth):
        node = self.one_of({"step": 5, "query": 3, "logical": 1}, "bool", max(depth - 1, 0))
        return [node if node.kind == "step" else Node("discard", None, node)]

    def pointer(self, depth):
        names = [name for name in self.context.variables if name.text[0] == "$"]
        words = [name for name in self.context.maps
                 if name.shape == "integer" and not name.key and not name.aggregation]
        name = self.pick(words if self.chance(0.15) else names)
        if not name:
            return None
        place, shape = self.place(name, 0), name.shape
        while isinstance(shape, Fields) and shape.shapes and self.chance(0.5):
            index = self.random.randrange(len(shape.shapes))
            place = Node("field", shape.names[index] if shape.names else index, place)
            shape = shape.shapes[index]
        value = Node("address", None, place)
        other = self.pick([other for other in names
                           if other != name and name.declared and other.declared == name.declared])
        if other:
            value = Node("choice", CHOICES[0], self.condition(depth - 1), value,
                         Node("address", None, variable(other.text)))
        return [assign(self.declare(Address(shape), writable=False), value)]

    def request(self, _):
        name = self.pick(self.context.maps)
        if not name or not self.context.ordered or self.setting.live:
            return None
        function = self.pick(("print", "print", "clear", "zero"))
        counts = name.shape == "integer" and (name.aggregation or ("sum",))[0] in ("count", "sum")
        if function == "zero" and not counts:
            return None
        settings = []
        if function == "print" and name.key and self.chance(0.5):
            settings = [self.random.randint(1, 3)]
            if counts and self.chance(0.4):
                settings.append(self.pick((2, 10)))
        return [Node("request", function, Node("map", name.text), *map(number, settings))]

    def branch(self, depth):
        condition = self.test(self.depth(depth))
        branches = [self.body(depth) for _ in range(self.random.randint(1, 2))]
        return [Node("if", None, condition, *branches)]

    def jump(self, depth):
        word = self.pick(self.context.jumps)
        if not word or word == "return" and self.chance(0.7):
            return None
        if self.chance(0.05):
            return [Node("jump", word)]
        condition = self.condition(self.depth(depth))
        with self.scope():
            before = self.statements(self.random.randint(0, 1), 0)
        return [Node("if", None, condition, block([*before, Node("jump", word)]))]

    def inside_loop(self):
        leaving = [word for word in self.context.jumps if word == "return"]
        return {"loops": self.context.loops + 1, "jumps": ("break", "continue", *leaving)}

    def range_loop(self, depth, body=None):
        if self.context.loops >= DEEPEST_LOOP:
            return None
        with self.scope(jumps=(), loops=DEEPEST_LOOP):
            start, end = [number(self.random.randint(*span)) if self.chance(0.6)
                          else binary(self.pick("%&"), self.integer(1), number(limit))
                          for span, limit in (((-1, 1), 2), ((1, 4), 5))]
            if self.chance(0.15) and (base := self.read("integer", -1)):
                start, end = base, binary("+", base, number(3))
        counter = Name(self.fresh("$i"), "integer", writable=False)
        return [Node("range", None, variable(counter.text), start, end,
                     (body or self.body)(depth, counter, **self.inside_loop()))]

    def while_loop(self, depth, body=None):
        if self.context.loops >= DEEPEST_LOOP:
            return None
        with self.scope(jumps=(), loops=DEEPEST_LOOP):
            limit = self.bounded(0, number(5)) if self.chance(0.4) else number(3)
            extra = self.chance(0.3) and self.condition(1)
        counter = self.declare("integer", writable=False)
        condition = binary("<", counter, limit)
        if extra:
            condition = Node("logical", "&&", condition, extra)
        rest = (body or self.body)(depth, **self.inside_loop()).children
        return [assign(counter, number(0)),
                Node("while", None, condition, block([Node("step", "{}++", counter), *rest]))]

    def unrolled(self, depth):
        jumps = tuple(word for word in self.context.jumps if word == "return")
        return [Node("unroll", self.random.randint(1, 3), self.body(min(depth, 2), jumps=jumps))]

    def iterable(self):
        """A map, and the variable of a loop over it."""
        table = self.pick([name for name in self.context.maps if name.key
                           and (not name.aggregation or name.aggregation[0] in READABLE)])
        if not table or self.context.loops >= DEEPEST_LOOP:
            return None, None
        return table, Name(self.fresh("$e"), Fields((table.key, table.shape), None), writable=False)

    def unordered(self, entry, **changes):
        """A scope that can change nothing outside itself but totals, which it does not read."""
        return self.scope(**{
            "variables": read_only(self.context.variables) + [entry] * 3,
            "maps": read_only(self.context.maps), "jumps": ("continue",), "ordered": False,
            "loops": self.context.loops + 1, "makes_maps": False, **changes})

    def each(self, table, entry, body):
        return Node("each", None, variable(entry.text), Node("map", table.text), block(body))

    def pruning(self, depth):
        table, entry = self.iterable()
        if not table or not table.writable:
            return None
        with self.unordered(entry, maps=[]):
            condition = self.condition(depth - 1)
        deletion = Node("query", "delete", Node("map", table.text),
                        Node("field", 0, variable(entry.text)))
        return [self.each(table, entry, [Node("if", None, condition, block([deletion]))])]

    def copying(self, depth):
        table, entry = self.iterable()
        if not table or not self.may_make_map():
            return None
        copy = Name(self.new_map_name(), self.known_shape(), key=table.key)
        with self.unordered(entry):
            value = self.expression(copy.shape, depth)
        self.context.maps.append(copy)
        target = Node("map", copy.text, Node("field", 0, variable(entry.text)))
        return [self.each(table, entry, [assign(target, value)])]

    def map_loop(self, depth):
        table, entry = self.iterable()
        if not table:
            return None
        total = Name(self.fresh("$t"), "integer")
        totals = [total, self.new_aggregation()] if self.may_make_map() else [total]
        with self.unordered(entry, totals=(*self.context.totals, *totals)):
            body = self.statements(self.random.randint(1, 3), depth - 1) + self.total(depth)
        if self.chance(0.15):
            counter = variable(total.text)
            body = [Node("if", None, binary(">=", Node("step", "++{}", counter), number(2)),
                         block([Node("jump", self.pick(("break", *self.inside_loop()["jumps"])))]))]
        self.context.variables.append(total)
        return [assign(variable(total.text), cast("int64", number(0))),
                self.each(table, entry, body)]

    def total(self, depth):
        name = self.pick(self.context.totals)
        if name and name.aggregation:
            return [self.sample(name, depth)]
        return name and [Node("assign", self.pick("+-"), variable(name.text), self.integer(2))]
