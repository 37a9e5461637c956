"""Random literals, formats and regular expressions, leaning towards edges and near misses."""

EDGES = [(1 << bits) + nudge for bits in (7, 8, 15, 16, 31, 32, 63, 64) for nudge in (-2, -1, 0, 1)
         if (1 << bits) + nudge < 1 << 64]
WORDS = ["", "a", "b", "ab", "ba", "abc", "aab", "abab", "c0", "A-b", "a b", "7"]
ODD_WORDS = ["é", "→b", 'a"', "\\", "%d", "a\tb"]
LENGTHS = [6, 7, 8, 9, 15, 16, 17, 23, 24, 31, 32, 33]
LONG_LENGTHS = [63, 64, 65, 100, 127, 128, 200, 255, 256, 300]
ATOMS = ["a", "a", "b", "b", "c", ".", "[ab]", "[^a]", "[a-c]", "[[:digit:]]", "[[:alpha:]]", "-",
         "[^[:lower:]]", "\\.", "0"]
REPEATS = [""] * 8 + ["*", "*", "+", "?", "{2}", "{1,3}", "{2,}"]


def integer(random):
    kind = random.random()
    if kind < 0.5:
        return random.randint(-3, 9)
    if kind < 0.6:
        return 1 << random.randrange(64)
    value = random.choice(EDGES) if kind < 0.8 else random.getrandbits(random.randint(1, 64))
    return -value if value <= 1 << 63 and random.random() < 0.35 else value


def string(random, long=False):
    kind = random.random()
    if kind < 0.55 and not long:
        return random.choice(ODD_WORDS if kind < 0.04 else WORDS).encode()
    length = random.choice(LONG_LENGTHS if long or kind > 0.97 else LENGTHS)
    text = list((random.choice(("ab", "ab", "a", "abc")) * length)[:length])
    if random.random() < 0.5:
        text[random.choice((-1, random.randrange(length)))] = random.choice("abc0")
    return "".join(text).encode()


def regular_expression(random, depth=2):
    def piece():
        nested = depth and random.random() < 0.2
        atom = f"({regular_expression(random, 0)})" if nested else random.choice(ATOMS)
        return atom + random.choice(REPEATS)

    def branch():
        text = "".join(piece() for _ in range(random.randint(1, 3)))
        if depth:
            text = random.choice(("", "", "^")) + text + random.choice(("", "", "$"))
        return text

    return "|".join(branch() for _ in range(random.choice((1, 1, 1, 2, 3))))


def conversion(random):
    """Some text, and then one conversion with those flags that C defines for it."""
    letter = random.choice("dddiuuxxXosssc")
    allowed = {"d": "-+ 0", "i": "-+ 0", "u": "-0", "s": "-", "c": "-"}.get(letter, "-#0")
    flags = "".join(random.sample(allowed, random.randint(0, len(allowed))))
    width = random.choice(("", "", str(random.randint(1, 24))))
    precision = random.choice(("", "", "", ".", f".{random.randint(0, 22)}")) * (letter != "c")
    length = random.choice(("", "", "hh", "h", "l", "l", "ll", "z", "j", "t"))
    length *= letter not in "sc"
    before = random.choice(("", "|", " ", "%%", "x="))
    return f"{before}%{flags}{width}{precision}{length}{letter}".encode()
