"""Target ids, and the catalogue of the chips that they name."""

import csv
import difflib
import re
from dataclasses import dataclass
from functools import cache, total_ordering
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """A row of catalogue.csv, whose order is the order of targets."""

    name: str
    processor: str
    architecture: str
    chip: str
    features: str  # those that a target id may switch
    shim: str  # what Mesa's DRM shim calls the chip, then what it used to
    since: str  # no older Mesa runs it on a shim
    forced: str  # its RADV_FORCE_FAMILY, where that gives the chip's own code
    aliases: str
    products: str


with Path(__file__).with_name("catalogue.csv").open(encoding="utf-8", newline="") as _file:
    _ENTRIES = {row["name"]: Entry(**row) for row in csv.DictReader(_file)}
_RANKS = {name: rank for rank, name in enumerate(_ENTRIES)}
_FEATURES = ("sramecc", "xnack")
_SIGNS = {None: "", False: "-", True: "+"}
_TRIPLE = re.compile(r"^(\w+-)?amdgcn-amd-\w+-(unknown)?-")  # an offload bundle puts its kind in front
_BRANDS = re.compile(r"^(Radeon|GeForce|Instinct) ")


@total_ordering
@dataclass(frozen=True, repr=False)
class Target:
    """A chip to compile for. `xnack` and `sramecc` are on (True), off (False) or any (None)."""

    name: str
    sramecc: bool | None = None
    xnack: bool | None = None

    def __post_init__(self) -> None:
        if self.name not in _ENTRIES:
            raise ValueError(
                f"{self.name!r} is not in the catalogue: Target.parse takes every other spelling"
            )
        for feature in _FEATURES:
            if getattr(self, feature) is not None and feature not in self.entry.features:
                valid = " and ".join(self.entry.features.split()) or "no features"
                raise ValueError(f"{self.name} does not support {feature}: it has {valid}")

    @classmethod
    def parse(cls, text: "str | Target") -> "Target":
        """A target id, with or without its triple, or the name of a chip, product or architecture."""
        if isinstance(text, Target):
            return text
        if not isinstance(text, str):
            raise TypeError(f"A target is a name such as 'gfx1100', not {text!r}")
        name, *parts = _TRIPLE.sub("", text.strip().lower()).split(":")
        if _key(name) not in _names():
            near = [_names()[key][0] for key in difflib.get_close_matches(_key(name), _names(), 4, 0.5)]
            hint = f"did you mean {', '.join(near)}? " if near else ""
            raise ValueError(f"Unknown target {text!r}: {hint}sl.targets() lists them all")
        features: dict[str, bool] = {}
        # rocRoller prints its features with no colon between them.
        for word in (word for part in parts for word in re.split(r"(?<=[+-])(?=.)", part.strip())):
            feature, sign = word[:-1], word[-1:]
            if feature not in _FEATURES or sign not in ("+", "-"):
                raise ValueError(
                    f"Unknown feature {word!r} in {text!r}: use sramecc+, sramecc-, xnack+ or xnack-"
                )
            if feature in features:
                raise ValueError(f"{feature} is given twice in {text!r}")
            features[feature] = sign == "+"
        return cls(_names()[_key(name)][1], **features)

    @property
    def entry(self) -> Entry:
        return _ENTRIES[self.name]

    @property
    def processor(self) -> str:
        return self.entry.processor

    @property
    def architecture(self) -> str:
        return self.entry.architecture

    @property
    def vendor(self) -> str:
        return self.architecture.split()[0]

    @property
    def chip(self) -> str | None:
        return self.entry.chip or None

    @property
    def products(self) -> tuple[str, ...]:
        return tuple(filter(None, self.entry.products.split(";")))

    @property
    def generic(self) -> bool:
        """Whether it stands for a family of processors, as gfx10-3-generic does."""
        return self.processor.endswith("-generic")

    @property
    def major(self) -> int | None:
        """The major version of an AMD processor: 9 for gfx90a, 10 for gfx1030 and gfx10-3-generic."""
        found = re.fullmatch(r"gfx(\d+)(?:\w\w|-.*)", self.processor)
        return int(found[1]) if found else None

    @property
    def llvm_features(self) -> str:
        """The features as LLVM's -mattr takes them."""
        return ",".join(sign + feature for feature, sign in reversed(self._signs()) if sign)

    def _signs(self) -> list[tuple[str, str]]:
        return [(feature, _SIGNS[getattr(self, feature)]) for feature in _FEATURES]

    def __str__(self) -> str:
        return ":".join([self.name, *(feature + sign for feature, sign in self._signs() if sign)])

    def __repr__(self) -> str:
        return f"<Target {self}: {', '.join(filter(None, [self.architecture, self.chip, *self.products]))}>"

    def __lt__(self, other: "Target") -> bool:
        if not isinstance(other, Target):
            return NotImplemented
        return (_RANKS[self.name], self._signs()) < (_RANKS[other.name], other._signs())


def catalogue() -> list[Target]:
    """Every known target, by vendor and then by generation."""
    return [Target(name) for name in _ENTRIES]


def _key(name: str) -> str:
    return re.sub(r"[\s._-]", "", name.lower())


@cache
def _names() -> dict[str, tuple[str, str]]:
    return {_key(pair[0]): pair for pair in reversed(_candidates())}


def _candidates() -> list[tuple[str, str]]:
    """(spelling, target name). The first to claim a spelling keeps it."""
    entries = list(_ENTRIES.values())
    pairs = [(entry.name, entry.name) for entry in entries]
    for entry in entries:
        products = entry.products.split(";")
        spellings = [entry.chip, entry.processor, *entry.aliases.split(";"), *products]
        spellings += [_BRANDS.sub("", product) for product in products]
        pairs += [(spelling, entry.name) for spelling in spellings if spelling]
    # An architecture means its first chip that a shim offers, else its first.
    for entry in sorted(entries, key=lambda entry: not entry.shim):
        pairs += [(entry.architecture, entry.name), (entry.architecture.split(maxsplit=1)[1], entry.name)]
    return pairs
