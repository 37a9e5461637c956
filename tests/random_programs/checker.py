"""Gives each node, variable and map of a tree without macros its type."""

from .rules import (ARITHMETIC, BOOLEAN, COMPARISONS, LONGEST_STRING, ONE, SIGNED, UNARY, UNSIGNED,
                    Aggregation, Array, Boolean, Integer, Pointer, String, Tuple, is_signed, join,
                    literal_type, named_type, result_type, step_operator, stored)
from .tree import Undefined

MOST_PASSES = 8
SCALAR = (Integer, Boolean)
TESTABLE = (*SCALAR, String)
READABLE = ("count", "sum", "min", "max", "avg")


def require(condition, complaint):
    if not condition:
        raise Undefined(complaint)


def may_be_literal(node):
    """The language does not say whether a choice between literals, say, is a literal itself."""
    if node.kind in ("choice", "field", "tuple", "value"):
        return any(map(may_be_literal, node.children[-1 if node.kind == "value" else 0:]))
    return node.constant is not None


def require_certain_sign(*operands):
    open_ended = [node.type.yielding and node.constant is None and may_be_literal(node)
                  for node in operands]
    require(not any(open_ended) or any(is_signed(node) and not is_open
                                       for node, is_open in zip(operands, open_ended)),
            "an operand of no certain sign")


class Checker:
    """`types` has the variables and the maps' values, and under "@name[]" the maps' keys."""

    def __init__(self, program):
        self.types = {}
        self.declared = {}
        for _ in range(MOST_PASSES):
            before = dict(self.types)
            self.given = {}
            self.visible = set()
            self.loops = 0
            for probe in program.children:
                self.check(probe)
            if self.types == before:
                # Otherwise a type depends on the order in which they were worked out.
                require(self.given == self.types, "more than one typing")
                return
        raise Undefined("a type that grows for ever")

    def check(self, node, expected=object):
        node.type = getattr(self, "check_" + node.kind)(node, *node.children)
        if not isinstance(node.type, expected):
            raise Undefined("an operand of the wrong type")
        return node.type

    def value(self, node):
        kind = self.check(node)
        require(kind is not None, "no value")
        return kind

    def give(self, name, kind):
        if name in self.declared:
            require(isinstance(kind, Integer), "not the declared type")
            return
        if not isinstance(kind, Aggregation):
            kind = stored(kind)
        self.types[name] = join(self.types.get(name), kind)
        self.given[name] = join(self.given.get(name), kind)

    def type_of(self, name):
        kind = self.declared.get(name) or self.types.get(name)
        require(kind is not None, "read before it has a type")
        return kind

    def store(self, target, kind):
        if target.kind == "map":
            self.give_key(target)
        else:
            require(target.kind == "variable", "cannot be assigned to")
            require(target.label in self.visible or target.label not in self.given,
                    "two variables of one name")
            self.visible.add(target.label)
        self.give(target.label, kind)

    def give_key(self, target):
        key = self.value(target.children[0]) if target.children else Tuple(())
        require(key != Tuple(()) or not target.children, "an empty key")
        self.give(target.label + "[]", key)

    def literal(self, node, value):
        node.constant = value
        return literal_type(value)

    def check_number(self, node):
        return self.literal(node, node.label)

    def check_boolean(self, _):
        return BOOLEAN

    def check_string(self, node):
        return String(len(node.label))

    def check_variable(self, node):
        require(node.label in self.visible, "out of scope")
        return stored(self.type_of(node.label))

    def check_map(self, node, *_):
        self.give_key(node)
        return self.read(node.label)

    def read(self, name):
        kind = self.type_of(name)
        require(not isinstance(kind, Aggregation) or kind.function in READABLE, "not a number")
        return stored(kind)

    def check_unary(self, node, operand):
        self.check(operand, SCALAR if node.label == "!" else Integer)
        if node.label == "!":
            return BOOLEAN
        if node.label == "~":
            require_certain_sign(operand)
            require(operand.type.signed or operand.kind in ("number", "cast", "unary", "binary"),
                    "the width of what is stored is left open")
        keeps_sign = operand.type.signed and not operand.type.yielding
        result = SIGNED if node.label == "-" or keeps_sign else UNSIGNED
        if operand.constant is None:
            return result
        return self.literal(node, result.wrap(UNARY[node.label](operand.constant)))

    def check_binary(self, node, left, right):
        first, second = self.value(left), self.value(right)
        if not (isinstance(first, SCALAR) and isinstance(second, SCALAR)):
            require(node.label in ("==", "!="), "not numbers")
            join(first, second)
            return BOOLEAN
        require_certain_sign(left, right)
        if node.label in COMPARISONS:
            return BOOLEAN
        require(first != BOOLEAN or second != BOOLEAN, "arithmetic on truth alone")
        result = result_type(node.label, left, right)
        if left.constant is None or right.constant is None:
            return result
        if node.label in "/%" and right.constant == 0:
            return result
        if node.label == "-" and left.constant >= max(right.constant, 1 << 63) \
                and right.constant >= 0:
            result = UNSIGNED
        return self.literal(node, result.wrap(ARITHMETIC[node.label](left.constant,
                                                                     right.constant)))

    def check_logical(self, _, left, right):
        self.check(left, SCALAR)
        self.check(right, SCALAR)
        return BOOLEAN

    def check_cast(self, node, operand):
        old, new = self.check(operand, (*SCALAR, Array)), named_type(node.label)
        if isinstance(old, Array) or isinstance(new, Array):
            array, integer = (old, new) if isinstance(old, Array) else (new, old)
            require(isinstance(integer, Integer) and (old is array or operand.kind == "cast")
                    and integer.bits == array.length * array.element.bits, "sizes differ")
        return new

    def check_choice(self, _, condition, *arms):
        first = self.check(condition, TESTABLE)
        kinds = [self.value(arm) for arm in arms]
        if isinstance(kinds[0], Pointer):
            require(isinstance(kinds[-1], Pointer), "types of different kinds")
            first, second = [self.declared.get(kind.target.label) for kind in kinds]
            require(first and first == second, "pointers to different types")
            return kinds[0]
        return join(*kinds) if len(kinds) == 2 else join(first, *kinds)

    def check_step(self, node, target):
        self.check(target, Integer)
        self.give(target.label, result_type(step_operator(node), target, ONE))
        return stored(self.type_of(target.label))

    def check_address(self, _, target):
        whole = target
        while whole.kind == "field":
            whole, = whole.children
        require(whole.kind in ("variable", "map") and not whole.children, "has no address")
        self.check(target)
        return Pointer(target)

    def check_target(self, _, pointer):
        return self.check(pointer, Pointer).target.type

    def check_text(self, _, text, size=None):
        require(text.kind == "variable", "has no address")
        if size:
            self.check(size, Integer)
        return self.check(text, String)

    def check_match(self, _, text):
        self.check(text, String)
        return BOOLEAN

    def check_tuple(self, node, *fields):
        return Tuple(tuple(map(self.value, fields)), node.label)

    def check_field(self, node, whole):
        kind = self.check(whole, Tuple)
        return kind.fields[kind.position(node.label)]

    def check_index(self, _, whole, index):
        kind = self.check(whole, (Array, String))
        self.check(index, Integer)
        return kind.element if isinstance(kind, Array) else named_type("int8")

    def check_call(self, node, *arguments):
        if node.label == "bswap":
            require(arguments[0].kind == "cast", "no certain width")
            return Integer(False, self.check(arguments[0], Integer).bits)
        longest = sum(self.check(text, String).longest for text in arguments[:2])
        for length in arguments[2:]:
            self.check(length, Integer)
        if node.label == "str_concat":
            require(longest <= LONGEST_STRING, "a string that may be cut")
            return String(longest)
        return {"strlen": UNSIGNED, "strstr": SIGNED}.get(node.label, BOOLEAN)

    def check_query(self, node, table, key=None, result=None):
        self.type_of(table.label)
        if key:
            self.give(table.label + "[]", self.value(key))
        if result:
            require(result.kind == "variable" and result.label in self.visible, "no variable")
            self.give(result.label, self.read(table.label))
        return SIGNED if node.label == "len" else BOOLEAN

    def check_request(self, _, table, *settings):
        self.type_of(table.label)
        require(all(setting.kind == "number" and setting.label for setting in settings), "zero")

    def check_value(self, _, *children):
        outer = set(self.visible)
        kinds = [self.check(child) for child in children]
        self.visible = outer
        return kinds[-1] if kinds else None

    def check_block(self, node, *statements):
        self.check_value(node, *statements)

    def check_assign(self, node, target, value):
        if node.label:
            self.check(value, Integer)
            self.check(target, Integer)
            require_certain_sign(target, value)
            self.give(target.label, result_type(node.label, target, value))
        else:
            self.store(target, self.value(value))
            self.require_room(target, value)

    def require_room(self, target, value):
        declared = self.declared.get(target.label)
        if declared and may_be_literal(value):
            require(value.constant is not None and declared.wrap(value.constant) == value.constant,
                    "a literal out of range")

    def check_aggregate(self, node, target, value=None):
        integer = stored(self.check(value, Integer)) if value else UNSIGNED
        self.store(target, Aggregation(node.label[0], node.label[1:], integer))

    def check_let(self, node, target, value=None):
        if node.label:
            self.declared[target.label] = named_type(node.label)
        if value:
            self.store(target, self.value(value))
            self.require_room(target, value)
        self.visible.add(target.label)

    def check_print(self, _, value):
        require(not isinstance(self.value(value), Pointer), "an address")
        require(value.kind != "map" or value.children, "prints the map, not its value")

    def check_discard(self, _, value):
        self.value(value)

    def check_printf(self, _, *pieces):
        for piece in pieces:
            self.check(piece.children[0], String if piece.label.endswith(b"s") else Integer)

    def check_jump(self, node):
        require(node.label == "return" or self.loops, "outside a loop")

    def check_if(self, _, condition, *branches):
        self.check(condition, TESTABLE)
        assigned = [{node.children[0].label for node in branch.children if node.kind == "assign"}
                    for branch in branches]
        self.check(branches[0])
        for otherwise in branches[1:]:
            self.visible |= assigned[0] & assigned[1]
            self.check(otherwise)

    def loop(self, body, counter=None, kind=None):
        outer = set(self.visible)
        if counter:
            self.store(counter, kind)
        self.loops += 1
        self.check(body)
        self.loops -= 1
        self.visible = outer

    def check_range(self, _, counter, start, end, body):
        self.loop(body, counter, join(self.check(start, Integer), self.check(end, Integer)))

    def check_each(self, _, entry, table, body):
        self.loop(body, entry, Tuple((self.type_of(table.label + "[]"), self.read(table.label))))

    def check_while(self, _, condition, body):
        self.check(condition, SCALAR)
        self.loop(body)

    def check_unroll(self, _, body):
        self.check(body)

    def check_probe(self, _, body, predicate=None):
        if predicate:
            self.check(predicate, SCALAR)
        self.check(body)
