"""Runs a program as the language's rules say, and gives what it prints."""

from typing import NamedTuple

from . import c_library
from .checker import SCALAR, Checker
from .maps import Map
from .rules import (ARITHMETIC, COMPARISONS, LONGEST_STRING, ONE, SIGNED, UNARY, UNSIGNED, Array,
                    Boolean, are_signed, convert, join, result_type, step_operator, stored, zero)
from .tree import Undefined, expand

MOST_STEPS = 40000
MOST_EVENTS = 600
FUNCTIONS = {
    "strlen": len,
    "strstr": bytes.find,
    "strcontains": lambda text, part: part in text,
    "str_concat": bytes.__add__,
    "strncmp": lambda left, right, length: left[:length] != right[:length],
}


class Outcome(NamedTuple):
    events: list
    maps: dict  # what each prints at exit


class Jump(Exception):
    """A break, continue or return."""


class Evaluator:
    def __init__(self, checker, setting):
        self.type_of = checker.type_of
        self.form = setting.form
        self.maps = {name: Map(name, checker.types[name + "[]"], kind, setting.map_capacity)
                     for name, kind in checker.types.items() if name[0] == "@" and name[-1] != "]"}
        self.variables = {}
        self.pending = []
        self.events = []
        self.steps = 0

    def run(self, node):
        return getattr(self, "run_" + node.kind)(node, *node.children)

    def run_as(self, node, kind):
        return convert(self.run(node), node.type, kind)

    def key(self, name, key=None):
        return self.run_as(key, self.maps[name].key_type) if key else ()

    def run_number(self, node):
        return node.label

    run_boolean = run_string = run_number

    def run_variable(self, node):
        return self.variables[node.label]

    def run_map(self, node, *key):
        return self.maps[node.label].get(self.key(node.label, *key))

    def run_unary(self, node, operand):
        value = self.run(operand)
        if node.label == "!":
            return not value
        if node.label == "~" and not operand.type.signed:
            return operand.type.wrap(~value)
        return node.type.wrap(UNARY[node.label](value))

    def run_binary(self, node, left, right):
        first, second = self.run(left), self.run(right)
        if node.label not in COMPARISONS:
            return node.type.wrap(ARITHMETIC[node.label](first, second))
        if isinstance(left.type, SCALAR):
            common = SIGNED if are_signed(left, right) else UNSIGNED
        else:
            common = join(left.type, right.type)
        return COMPARISONS[node.label](convert(first, left.type, common),
                                       convert(second, right.type, common))

    def run_logical(self, node, left, right):
        if node.label == "&&":
            return bool(self.run(left) and self.run(right))
        return bool(self.run(left) or self.run(right))

    def run_cast(self, node, operand):
        value, old, new = self.run(operand), operand.type, node.type
        if isinstance(new, Boolean):
            return bool(value)
        if isinstance(new, Array):
            return tuple(new.element.wrap(value >> (place * new.element.bits))
                         for place in range(new.length))
        if isinstance(old, Array):
            value = sum(part % (1 << old.element.bits) << (place * old.element.bits)
                        for place, part in enumerate(value))
        return new.wrap(value)

    def run_choice(self, node, condition, *arms):
        value = self.run(condition)
        if value and len(arms) == 1:
            return convert(value, condition.type, node.type)
        return self.run_as(arms[0 if value else -1], node.type)

    def update(self, target, change):
        """Returns the value before and the value after."""
        name = target.label
        if target.kind == "map":
            key = self.key(name, *target.children)
            old = self.maps[name].get(key)
            self.maps[name].put(key, new := change(old))
        else:
            old = self.variables.get(name)
            self.variables[name] = new = change(old)
        return old, new

    def combine(self, target, symbol, operand):
        value, own = self.run(operand), self.type_of(target.label)
        result = result_type(symbol, target, operand)
        operate = ARITHMETIC[symbol]
        return self.update(target, lambda old: own.wrap(result.wrap(operate(old, value))))

    def run_step(self, node, target):
        old, new = self.combine(target, step_operator(node), ONE)
        return old if node.label.startswith("{") else new

    def run_address(self, _, target):
        return target

    def run_target(self, _, pointer):
        return self.run(self.run(pointer))

    def run_text(self, _, text, size=None):
        length = self.run(size) - 1 if size else None
        if size and not 0 <= length < LONGEST_STRING:
            raise Undefined("a size out of range")
        return self.run(text)[:length]

    def run_match(self, node, text):
        return c_library.matches(node.label[1], self.run(text)) == (node.label[0] == "=~")

    def run_tuple(self, _, *fields):
        return tuple([self.run(field) for field in fields])

    def run_field(self, node, whole):
        return self.run(whole)[whole.type.position(node.label)]

    def run_index(self, node, whole, index):
        elements, place = self.run(whole), self.run(index)
        if isinstance(elements, bytes):
            elements += b"\0"
        if not 0 <= place < len(elements):
            raise Undefined("an index out of range")
        return node.type.wrap(elements[place])

    def run_call(self, node, *arguments):
        values = [self.run(argument) for argument in arguments]
        if node.label == "bswap":
            raw = node.type.wrap(values[0]).to_bytes(node.type.bits // 8, "little")
            return int.from_bytes(raw, "big")
        if node.label == "strncmp" and values[2] < 0:
            raise Undefined("a negative length")
        return FUNCTIONS[node.label](*values)

    def run_query(self, node, named, key=None, result=None):
        table = self.maps[named.label]
        if node.label == "len":
            return len(table.entries)
        key = self.key(named.label, key)
        if key not in table.entries:
            return False
        if node.label == "delete":
            del table.entries[key]
        if result:
            self.variables[result.label] = convert(table.get(key), stored(table.value_type),
                                                   self.type_of(result.label))
        return True

    def run_request(self, node, named, *settings):
        table = self.maps[named.label]
        self.pending.append({
            "print": lambda: self.form.map(table, True, *(setting.label for setting in settings)),
            "clear": table.entries.clear,
            "zero": table.zero,
        }[node.label])

    def run_value(self, _, *children):
        self.steps += len(children) + 1
        if self.steps > MOST_STEPS or len(self.pending) > MOST_EVENTS:
            raise Undefined("too long a run")
        value = None
        for child in children:
            value = self.run(child)
        return value

    run_block = run_discard = run_value

    def run_assign(self, node, target, value):
        if node.label:
            self.combine(target, node.label, value)
        else:
            new = self.run_as(value, self.type_of(target.label))
            self.update(target, lambda _: new)

    def run_aggregate(self, node, target, value=None):
        table = self.maps[target.label]
        kind = SIGNED if "hist" in table.function else table.value_type.integer
        sample = self.run_as(value, kind) if value else 1
        key = self.key(target.label, *target.children)
        table.put(key, table.entries.get(key, []) + [sample])

    def run_let(self, _, target, value=None):
        kind = self.type_of(target.label)
        self.variables[target.label] = self.run_as(value, kind) if value else zero(kind)

    def run_print(self, _, value):
        items = self.form.value(self.run(value), value.type)
        self.pending.append(lambda: items)

    def run_printf(self, _, *pieces):
        text = b""
        for piece in pieces:
            value = self.run(piece.children[0])
            if piece.label.endswith(b"c") and not 32 <= value < 127:
                raise Undefined("not a printable character")
            text += c_library.formatted(piece.label, value)
        items = self.form.printf(text + b"\n")
        self.pending.append(lambda: items)

    def run_jump(self, node):
        raise Jump(node.label)

    def run_if(self, _, condition, then, otherwise=None):
        branch = then if self.run(condition) else otherwise
        if branch:
            self.run(branch)

    def loop(self, body, counter, values):
        for value in values:
            self.variables[counter] = value
            try:
                self.run(body)
            except Jump as jump:
                if jump.args == ("return",):
                    raise
                if jump.args == ("break",):
                    break

    def run_range(self, _, counter, start, end, body):
        kind = self.type_of(counter.label)
        self.loop(body, counter.label, range(self.run_as(start, kind), self.run_as(end, kind)))

    def run_each(self, _, entry, named, body):
        table = self.maps[named.label]
        self.loop(body, entry.label, [(key, table.get(key)) for key in table.entries])

    def run_while(self, _, condition, body):
        self.loop(body, None, iter(lambda: bool(self.run(condition)), False))

    def run_unroll(self, node, body):
        for _ in range(node.label):
            self.run(body)

    def run_probe(self, _, body, predicate=None):
        try:
            if not predicate or self.run(predicate):
                self.run(body)
        except Jump:
            pass
        # Maps are printed, cleared and zeroed only now, but in their turn among the events.
        for action in self.pending:
            self.events += action() or []
        self.pending = []


def evaluate(program, setting):
    """Raises Undefined if the rules do not say what the program prints."""
    program = expand(program)
    evaluator = Evaluator(Checker(program), setting)
    for probe in program.children:
        evaluator.run(probe)
    return Outcome(evaluator.events, {name: setting.form.map(table, False)
                                      for name, table in evaluator.maps.items()})
