"""What values and maps look like. Each format turns an event into a list of comparable items."""

import json

from .rules import Array, Boolean, String, Tuple, divide
from .tree import Undefined

BAR = 52


def spell(value, kind, space=" "):
    match kind:
        case Boolean():
            return "true" if value else "false"
        case String():
            return value.decode()
        case Array():
            return "[" + ",".join(map(str, value)) + "]"
        case Tuple(names=None):
            return f"({spell_fields(value, kind, space)})"
        case Tuple():
            fields = (f".{name}{space}={space}{spell(part, field, space)}"
                      for name, part, field in zip(kind.names, value, kind.fields))
            return "{" + space + f",{space}".join(fields) + space + "}"
    return str(value)


def spell_fields(value, kind, space):
    return f",{space}".join(spell(part, field, space) for part, field in zip(value, kind.fields))


def spell_key(key, kind, space):
    bare = isinstance(kind, Tuple) and not kind.names
    return spell_fields(key, kind, space) if bare else spell(key, kind, space)


def statistics(table, key):
    return [("count", len(table.entries.get(key, ()))), ("average", table.get(key)),
            ("total", table.total(key))]


def scaled(table, key, divisor):
    return divide(table.get(key), divisor) if divisor > 1 else table.get(key)


def bound(value, table):
    """In the largest unit of which the buckets around it are multiples."""
    settings = table.value_type.settings
    width = settings[-1] if table.function == "lhist" else value >> sum(settings)
    for power, suffix in reversed(list(enumerate("KMGTPE", 1))):
        if value and value % 1024 ** power == 0 and width >= 1024 ** power:
            return f"{value // 1024 ** power}{suffix}"
    return str(value)


class Text:
    name = "text"
    before_maps = ["\n\n"]

    def printf(self, text):
        return [text.decode(errors="surrogateescape")]

    def value(self, value, kind):
        return [spell(value, kind) + "\n"]

    def map(self, table, asked, top=0, divisor=1):
        lines = []
        for key in table.keys_in_order(asked)[-top:]:
            name = table.name + (f"[{spell_key(key, table.key_type, ' ')}]" if table.keyed else "")
            if table.function in ("hist", "lhist"):
                lines += [f"{name}:\n", *self.bars(table, key), "\n"]
            elif table.function == "stats":
                fields = ", ".join(f".{field} = {value}" for field, value in statistics(table, key))
                lines.append(f"{name}: {{ {fields} }}\n")
            else:
                lines.append(f"{name}: {spell(scaled(table, key, divisor), table.value_type)}\n")
        return lines

    def bars(self, table, key):
        rows = table.buckets(key)
        tallest = max(count for *_, count in rows)
        for low, high, count in rows:
            if low is None:
                label = f"(..., {bound(high, table)})"
            elif high == low + 1:
                label = f"[{low}]"
            else:
                label = f"[{bound(low, table)}, {'...' if high is None else bound(high, table)})"
            yield f"{label:16}{count:8} |{'@' * (count * BAR // tallest):{BAR}}|\n"

    def lines(self, items):
        return "".join(items).split("\n")

    def parse(self, output):
        return output.split("\n")


def exact(item):
    """A number that a double would round is written as a string."""
    if isinstance(item, dict):
        return {key: exact(value) for key, value in item.items()}
    if isinstance(item, list):
        return list(map(exact, item))
    return str(item) if isinstance(item, int) and float(item) != item else item


class Json:
    name = "json"
    before_maps = []

    def printf(self, text):
        try:
            return [{"type": "printf", "data": text.decode()}]
        except UnicodeDecodeError:
            raise Undefined("half a character") from None

    def value(self, value, kind):
        return [{"type": "value", "data": self.data(value, kind)}]

    def data(self, value, kind):
        if isinstance(kind, Tuple):
            fields = list(map(self.data, value, kind.fields))
            return dict(zip(kind.names, fields)) if kind.names else fields
        return value.decode() if isinstance(kind, String) else value

    def map(self, table, asked, top=0, divisor=1):
        entries = {spell_key(key, table.key_type, ""): self.entry(table, key, divisor)
                   for key in table.keys_in_order(asked)[-top:]}
        kind = {"hist": "hist", "lhist": "hist", "avg": "stats", "stats": "stats"}
        return [{"type": kind.get(table.function, "map"),
                 "data": {table.name: entries if table.keyed else entries[""]}}] if entries else []

    def entry(self, table, key, divisor):
        if table.function in ("hist", "lhist"):
            return [({} if low is None else {"min": low})
                    | ({} if high is None else {"max": high - 1}) | {"count": count}
                    for low, high, count in table.buckets(key)]
        if table.function == "stats":
            return dict(statistics(table, key))
        return self.data(scaled(table, key, divisor), table.value_type)

    def lines(self, items):
        return [json.dumps(exact(item)) for item in items]

    def parse(self, output):
        try:
            return self.lines(json.loads(line) for line in output.split("\n") if line)
        except ValueError as error:
            return [f"not JSON: {error}", *output.split("\n")]


FORMATS = {form.name: form for form in (Text(), Json())}
