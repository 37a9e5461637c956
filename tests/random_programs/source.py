"""Writes a tree as a script."""

from .tree import Node

LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {operator: level for level, row in enumerate(LEVELS) for operator in row.split()}
NEED_PARENTHESES = {"binary", "logical", "unary", "cast", "choice", "step", "address", "target",
                    "match", "value"}
COMPOUND = {"if", "range", "each", "while", "unroll"}
LIVE_PROBE = "tracepoint:sched:sched_process_exit"
ESCAPES = {ord("\n"): "\\n", ord("\t"): "\\t", ord('"'): '\\"', ord("\\"): "\\\\"}


def quote(text):
    return '"' + text.decode().translate(ESCAPES) + '"'


def indent(lines):
    return "{\n  " + "\n".join(lines).replace("\n", "\n  ") + "\n}"


class Writer:
    def __init__(self, live):
        self.live = live
        self.macros = {}

    def write(self, node):
        return getattr(self, "write_" + node.kind)(node.label, *node.children)

    def operand(self, node):
        text = self.write(node)
        return f"({text})" if node.kind in NEED_PARENTHESES else text

    def listed(self, nodes):
        return ", ".join(map(self.write, nodes))

    def statement(self, node):
        if node.kind in COMPOUND:
            return self.write(node)
        return self.write(node) + ";"

    def write_number(self, value):
        return hex(value) if value > 255 and value % 3 == 0 else str(value)

    def write_boolean(self, value):
        return "true" if value else "false"

    def write_string(self, text):
        return quote(text)

    def write_variable(self, name):
        return name

    write_parameter = write_jump = write_variable

    def write_map(self, name, key=None):
        if key is None:
            return name
        if key.kind == "tuple" and key.label is None and len(key.children) > 1:
            return f"{name}[{self.listed(key.children)}]"
        return f"{name}[{self.write(key)}]"

    def write_unary(self, operator, operand):
        return operator + self.operand(operand)

    def write_binary(self, operator, left, right):
        def side(node, least):
            if node.kind in ("binary", "logical") and PRECEDENCE[node.label] >= least:
                return self.write(node)
            return self.write(node) if node.kind in ("cast", "unary") else self.operand(node)

        level = PRECEDENCE[operator]
        return f"{side(left, level)} {operator} {side(right, level + 1)}"

    write_logical = write_binary

    def write_cast(self, name, operand):
        return f"({name}){self.operand(operand)}"

    def write_choice(self, pattern, *parts):
        return pattern.format(*map(self.operand, parts))

    def write_text(self, _, *arguments):
        return f"str((int8 *)&{self.listed(arguments)})"

    def write_step(self, pattern, target):
        return pattern.format(self.write(target))

    def write_address(self, _, target):
        return "&" + self.write(target)

    def write_target(self, _, pointer):
        return "*" + self.operand(pointer)

    def write_match(self, label, text):
        return f"{self.operand(text)} {label[0]} /{label[1]}/"

    def write_tuple(self, names, *fields):
        if names:
            return "(" + ", ".join(f"{n}={self.write(f)}" for n, f in zip(names, fields)) + ")"
        return "(" + self.listed(fields) + ("," if len(fields) == 1 else "") + ")"

    def write_field(self, name, whole):
        return f"{self.operand(whole)}.{name}"

    def write_index(self, _, whole, index):
        text = f"({self.write(whole)})" if whole.kind == "map" else self.operand(whole)
        return f"{text}[{self.write(index)}]"

    def write_call(self, name, *arguments):
        return f"{name}({self.listed(arguments)})"

    write_query = write_request = write_call

    def write_macro(self, macro, body, *arguments):
        if macro.name not in self.macros:
            text = self.write(body if body.kind in ("value", "block") else Node("value", 0, body))
            self.macros[macro.name] = f"macro {macro.name}({', '.join(macro.parameters)}) {text}"
        return self.write_call(macro.name, *arguments)

    def write_value(self, _, *children):
        return indent([*map(self.statement, children[:-1]), self.operand(children[-1])])

    def write_block(self, _, *statements):
        return indent(map(self.statement, statements))

    def write_assign(self, operator, target, value):
        return f"{self.write(target)} {operator or ''}= {self.write(value)}"

    def write_aggregate(self, label, target, *value):
        name, *settings = label
        arguments = ", ".join([*map(self.write, value), *map(str, settings)])
        return f"{self.write(target)} = {name}({arguments})"

    def write_let(self, declared, target, value=None):
        return (f"let {target.label}" + (f": {declared}" if declared else "")
                + (f" = {self.write(value)}" if value else ""))

    def write_discard(self, _, value):
        return f"_ = {self.write(value)}"

    def write_print(self, _, value):
        return f"print({self.write(value)})"

    def write_printf(self, _, *pieces):
        text = quote(b"".join(piece.label for piece in pieces) + b"\n")
        return f"printf({', '.join([text, *(self.write(p.children[0]) for p in pieces)])})"

    def write_if(self, _, condition, then, otherwise=None):
        text = f"if ({self.write(condition)}) {self.write(then)}"
        if otherwise and [child.kind for child in otherwise.children] == ["if"]:
            otherwise = otherwise.children[0]
        return text + (f" else {self.write(otherwise)}" if otherwise else "")

    def write_range(self, _, counter, start, end, body):
        bounds = f"{self.operand(start)}..{self.operand(end)}"
        return f"for ({counter.label} : {bounds}) {self.write(body)}"

    def write_each(self, _, entry, table, body):
        return f"for ({entry.label} : {table.label}) {self.write(body)}"

    def write_while(self, _, condition, body):
        return f"while ({self.write(condition)}) {self.write(body)}"

    def write_unroll(self, times, body):
        return f"unroll({times}) {self.write(body)}"

    def write_probe(self, _, body, predicate=None):
        tests = ["pid == cpid"] * self.live + ([self.operand(predicate)] if predicate else [])
        guard = f"/{' && '.join(tests)}/ " if tests else ""
        return f"{LIVE_PROBE if self.live else 'begin'} {guard}{self.write(body)}"


def source(program, live):
    writer = Writer(live)
    probes = [writer.write(probe) for probe in program.children]
    return "\n".join([*writer.macros.values(), *probes]) + "\n"
