"""How a seed's program is run. Neighbouring seeds have one setting, so they can share a script."""

from typing import NamedTuple

from .output import FORMATS

BATCH = 50


class Setting(NamedTuple):
    form: object
    # All blocks are on one tracepoint, which fires once, and so are parts of one BPF program.
    live: bool = False
    # Maps of the default size take the kernel long to make, and have two tiers if there are few.
    full_size_maps: bool = False

    @property
    def programs_per_script(self):
        return 5 if self.live or self.full_size_maps else BATCH

    @property
    def map_capacity(self):
        return 100000 if self.full_size_maps else 256

    def __str__(self):
        flags = [name for name in self._fields[1:] if getattr(self, name)]
        return ", ".join([self.form.name, *flags])


def setting_for(seed):
    batch = seed // BATCH
    return Setting(FORMATS["json" if batch % 3 == 2 else "text"], live=batch % 10 == 4,
                   full_size_maps=batch % 20 == 7 or batch % 40 == 14)
