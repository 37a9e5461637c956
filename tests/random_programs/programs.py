"""Generates whole programs: mostly small ones, and now and then one that strains the compiler."""

from random import Random

from . import literals
from .evaluator import evaluate
from .expressions import CHOICES, INTEGERS, Address, Name
from .settings import setting_for
from .statements import DEEPEST_LOOP, Statements
from .tree import Node, Undefined, assign, binary, block, cast, number, variable

PLANS = {"small": 560, "medium": 360, "large": 30, "nested_loops": 25, "many_branches": 12,
         "many_variables": 6, "many_strings": 5, "far_jumps": 1, "crowded_map": 40,
         "repetition": 30}


class Programs(Statements):
    def program(self):
        probes = [self.probe(PLANS)]
        if self.chance(0.05):
            probes.append(self.probe({"small": 1}))
        return Node("program", None, *probes)

    def probe(self, plans):
        with self.scope(jumps=(), makes_maps=False):
            guarded = self.chance(0.4 if self.context.maps else 0.03)
            predicate = [self.condition(2)] if guarded else []
        with self.scope():
            statements = self.inputs(self.random.randint(1, 3)) + self.one_of(plans) + self.report()
        return Node("probe", None, block(statements), *predicate)

    def hidden(self, shape, value):
        """A variable whose value has been through a map, so that it cannot be folded."""
        name = Name(self.new_map_name(), shape)
        self.context.maps.append(name)
        return [assign(Node("map", name.text), value),
                assign(self.declare(shape), Node("map", name.text))]

    def inputs(self, count):
        nodes = self.hidden("integer", cast(self.pick(INTEGERS), self.literal("integer", 0)))
        for _ in range(count - 1):
            shape = self.shape()
            nodes += self.hidden(shape, self.literal(shape, 0))
        return nodes + (self.chance(0.35) and self.new_map(0) or [])

    def report(self):
        names = [variable(name.text) for name in self.context.variables
                 if not isinstance(name.shape, Address)]
        return [Node("print", None, Node("tuple", None, *names[start:start + 12]))
                for start in range(0, len(names), 12)]

    def small(self):
        return self.statements(self.random.randint(1, 4), self.random.randint(1, 2))

    def medium(self):
        return self.statements(self.random.randint(4, 10), self.random.randint(2, 3))

    def large(self):
        return self.statements(self.random.randint(12, 30), self.random.randint(2, 4))

    def repetition(self):
        """Code with a short period can keep falling between the states that the verifier saves."""
        nodes, times = self.statements(2, 0), self.random.randint(24, 40)
        with self.scope(loops=DEEPEST_LOOP):
            body = block(self.statements(1, self.random.randint(0, 1)))
        # Any of these may take a function, and a probe can have only 255.
        calls = sum(node.kind in ("call", "match", "map", "query") for node in body.walk())
        most = 40 if self.setting.live else 200
        return [*nodes, Node("unroll", min(times, max(1, most // max(1, calls))), body)]

    def crowded_map(self):
        """More keys than a map's first tier holds."""
        if not self.setting.full_size_maps:
            return None
        name = Name(self.new_map_name(), "integer", key="integer",
                    aggregation=self.pick((None, None, ("sum",), ("min",), ("avg",))))
        counter = variable(self.fresh("$i"))
        entry = Node("map", name.text, binary("-", number(4200), counter))
        fill = (Node("aggregate", name.aggregation, entry, counter) if name.aggregation
                else assign(entry, counter))
        self.context.maps += [name] * 3
        return [Node("range", None, counter, number(0), number(4200), block([fill])),
                *self.medium()]

    def nested_loops(self):
        def body(depth, *names, **changes):
            with self.scope(**changes):
                self.context.variables += names
                before = self.statements(self.random.randint(0, 1), 1)
                return block(before + nest(depth - 1) + self.statements(1, 0))

        def nest(depth):
            if not depth:
                return self.statements(2, 1)
            return self.one_of({"range_loop": 3, "while_loop": 1}, depth, body)

        return self.statements(2, 1) + nest(self.random.randint(3, DEEPEST_LOOP))

    def many_branches(self):
        """A verifier that follows each path on its own would never finish."""
        conditions = [self.comparison("bool", 0) if self.chance(0.3) else
                      binary("&", self.read("integer", 0) or number(1), number(1 << place))
                      for place in range(self.random.randint(20, 60))]
        total = self.declare("integer")
        nodes = [assign(total, number(0))]
        for place, condition in enumerate(conditions):
            change = Node("assign", self.pick("++|^-"), total, number(self.pick((1, 1 << place))))
            nodes.append(Node("if", None, condition, block([change])))
        test = binary(self.pick(("<", "==", ">")), total, number(self.random.randrange(40)))
        return [*nodes, Node("if", None, test, self.body(1)), *self.small()]

    def many_variables(self):
        nodes = []
        for _ in range(self.random.randint(40, 300)):
            earlier = self.read("integer", -1) or number(1)
            value = binary(self.pick("+^*-"), earlier, self.integer(0))
            nodes.append(assign(self.declare("integer"), cast(self.pick(INTEGERS), value)))
        return nodes + self.medium()

    def many_strings(self):
        nodes = []
        for _ in range(self.random.randint(12, 40)):
            text = Node("string", literals.string(self.random, long=True))
            value = Node("choice", CHOICES[0], self.comparison("bool", 0), text,
                         self.expression("string", 0))
            nodes.append(assign(self.declare("string"), value))
        return nodes + self.medium()

    def far_jumps(self):
        """A branch over more instructions than a jump's 16 bits can count."""
        def body(_, *names, **changes):
            with self.scope(**changes):
                self.context.variables += names
                steps = [assign(state, binary(self.pick("+^"), binary("*", state, number(odd)),
                                              binary(">>", state, number(odd % 61))))
                         for odd in self.random.sample(range(3, 1 << 40, 2), 70)]
                return block([*(self.jump(1) or []), Node("unroll", 100, block(steps))])

        nodes = self.hidden("integer", cast("uint64", number(self.random.getrandbits(64))))
        state = nodes[-1].children[0]
        if self.chance(0.5):
            return [*nodes, Node("if", None, self.comparison("bool", 0), body(0), self.body(1))]
        return nodes + self.range_loop(0, body)


def generate(seed):
    """The seed's program and its outcome. Tries until it has one whose outcome is defined."""
    random, setting = Random(seed), setting_for(seed)
    while True:
        program = Programs(random, f"p{seed}", setting).program()
        try:
            return program, evaluate(program, setting)
        except Undefined:
            pass
