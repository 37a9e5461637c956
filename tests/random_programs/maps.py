"""The contents of maps. An aggregation keeps every sample, and is worked out when it is read."""

from .rules import Aggregation, Boolean, Integer, Tuple, divide, zero
from .tree import Undefined


class Map:
    def __init__(self, name, key_type, value_type, capacity):
        self.name = name
        self.capacity = capacity
        self.key_type = key_type
        self.value_type = value_type
        self.keyed = key_type != Tuple(())
        self.function = value_type.function if isinstance(value_type, Aggregation) else None
        self.entries = {}

    def put(self, key, value):
        self.entries[key] = value
        if len(self.entries) > self.capacity:
            raise Undefined("too many keys")

    def get(self, key):
        """The value; for statistics the average, and for a histogram the number of samples."""
        if not self.function:
            return self.entries[key] if key in self.entries else zero(self.value_type)
        samples = self.entries.get(key)
        if not samples:
            return 0
        if self.function in ("avg", "stats"):
            return divide(self.total(key), len(samples))
        if self.function == "sum":
            return self.total(key)
        return {"min": min, "max": max}.get(self.function, len)(samples)

    def total(self, key):
        return self.value_type.integer.wrap(sum(self.entries.get(key, ())))

    def zero(self):
        for key in self.entries:
            self.entries[key] = [] if self.function else zero(self.value_type)

    def keys_in_order(self, asked):
        """By value if that is a number, and then by key. Asked for, an unset scalar shows zero."""
        if asked and not self.keyed and self.function not in ("hist", "lhist"):
            return [()]
        ranked = isinstance(self.value_type, (Aggregation, Boolean, Integer))
        return sorted(self.entries, key=lambda key: (ranked and self.get(key), key))

    def buckets(self, key):
        """(low, high, count) from the first used to the last; None is an open end."""
        settings = self.value_type.settings
        bucket = linear_bucket if self.function == "lhist" else logarithmic_bucket
        samples = self.entries[key]
        found = [bucket(sample, *settings) for sample in samples]
        last = bucket(max(samples), *settings)
        rows = [bucket(min(samples), *settings)]
        while rows[-1] != last:
            rows.append(bucket(rows[-1][1], *settings))
        return [(*row, found.count(row)) for row in rows]


def logarithmic_bucket(value, bits=0):
    if value < 0:
        return None, 0
    width = 1 << max(0, value.bit_length() - 1 - bits)
    low = value - value % width
    return low, low + width


def linear_bucket(value, minimum, maximum, step):
    if value < minimum:
        return None, minimum
    if value >= maximum:
        return maximum, None
    low = value - (value - minimum) % step
    return low, low + step
