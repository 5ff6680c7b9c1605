"""From what a module declares and needs to a status for each capability and extension."""

from collections.abc import Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ...spirv import op
from ...spirv.module import string
from ...spirv.table import HEADER, Table
from . import needs, rules, scan, tables
from .needs import CAPABILITIES, MAY, MUST, SHOULD, Feature, Need, closure, implied, name_of

STATUSES = REQUIRED, MISSING, UNNEEDED, UNDECIDED = "required", "missing", "unneeded", "undecided"
Why = tuple[int, ...] | str  # places among a module's findings, of which the earliest is cited; or a text
_FROM_EXTENSIONS = {number for number, entry in CAPABILITIES.items() if entry.extensions}
_SHADER, _MATRIX, *_OPENCL = needs.need(["Shader", "Matrix", "Kernel", "Addresses"]).options


class Verdict(NamedTuple):
    feature: Feature
    declared: bool
    status: str
    why: Why


class Profile(NamedTuple):
    """All that decides a module's verdicts. Many modules share one."""

    version: int
    declared: tuple[Feature, ...]
    groups: tuple[int, ...]


def declarations(words: Sequence[int]) -> Iterator[tuple[int, Feature]]:
    """The offset and operand of each OpCapability and OpExtension, in a module or its beginning."""
    at = HEADER
    while at < len(words):
        opcode, end = words[at] & 0xFFFF, at + (words[at] >> 16)
        if opcode in (op.Capability, op.Extension):
            yield at, words[at + 1] if opcode == op.Capability else string(words[at + 1 : end])[0]
        at = end


def profiles(table: Table, findings: scan.Findings) -> tuple[list[Profile], np.ndarray]:
    """The distinct profiles, and for each module the place of its own."""
    words, groups = table.words.data, findings.groups.data
    places: dict[tuple[int, bytes, bytes], int] = {}
    declared: dict[bytes, tuple[Feature, ...]] = {}
    distinct: list[Profile] = []
    which, first = [], 0
    for start, end, count in zip(
        table.start.tolist(), findings.declarations_end.tolist(), findings.counts.tolist(), strict=True
    ):
        own, first = groups[first : first + count], first + count
        key = words[start + 1], words[start + HEADER : start + end].tobytes(), own.tobytes()
        if key not in places:
            places[key] = len(distinct)
            if key[1] not in declared:
                features = (feature for _, feature in declarations(words[start : start + end].tolist()))
                declared[key[1]] = tuple(dict.fromkeys(features))
            distinct.append(Profile(key[0], declared[key[1]], tuple(own)))
        which.append(places[key])
    return distinct, np.array(which, np.int64)


def shared_rows(sizes: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hand each module the run of rows `which[module]`, of runs with these sizes: its count, and the rows."""
    counts = sizes[which]
    shifts = (np.cumsum(sizes) - sizes)[which] - (np.cumsum(counts) - counts)
    return counts, np.repeat(shifts, counts) + np.arange(counts.sum())


@cache
def _extension_need(capability: Feature, strength: needs.Strength) -> Need:
    return needs.any_extension(CAPABILITIES[capability], strength, CAPABILITIES[capability].version)


class _Choice:
    """Picks the features that meet a module's needs, favouring those that it has."""

    def __init__(self, version: int, declared: Sequence[Feature]) -> None:
        self.version, self.declared, self.available = version, set(declared), closure(declared)
        self.chosen: dict[Feature, Why] = {}
        self.covered: set[Feature] = set()  # the chosen, and what they imply
        self.doubted: dict[Feature, Why] = {}

    def meet(self, wanted: list[tuple[Need, Why]]) -> None:
        """Needs that leave no choice go first, since what they pick may meet the others."""
        ranks: dict[Feature, tuple[int, int]] = {}
        ranked = [
            ((len(need.options), need.strength), need, why)
            for need, why in wanted
            if self.version < need.until
        ]
        for rank, need, why in sorted(ranked, key=itemgetter(0)):
            if need.strength == MAY:
                self.doubted = dict.fromkeys(need.options, why) | self.doubted
                continue
            if (pick := self._pick(need)) is None:
                continue
            if pick not in self.chosen:
                self.chosen[pick], ranks[pick] = why, rank
                self.covered |= implied(pick)
            elif (
                ranks.get(pick) == rank
                and isinstance(why, tuple)
                and isinstance(old := self.chosen[pick], tuple)
            ):
                self.chosen[pick] = old + why

    def _pick(self, need: Need) -> Feature | None:
        for pool in (self.chosen, self.covered, self.declared, self.available):
            for option in need.options:
                if option in pool:
                    return option
        return min(need.options, key=self._cost) if need.strength == MUST else None

    def _cost(self, feature: Feature) -> tuple[bool, ...]:
        """Whether adding it would bring in OpenCL, take a later SPIR-V version, or take an extension."""
        if isinstance(feature, str):
            return False, False, True
        entry = CAPABILITIES[feature]
        late = self.version < (entry.version or needs.NEVER)
        foreign = not (implied(feature) - self.available).isdisjoint(_OPENCL)
        return foreign, late and not entry.extensions, late and self.declared.isdisjoint(entry.extensions)

    def status(self, feature: Feature, blind: Why | None) -> tuple[str, Why]:
        """Of a declared feature."""
        if feature in self.chosen:
            return REQUIRED, self.chosen[feature]
        if blind is not None:
            return UNDECIDED, blind
        brought = sorted(implied(feature) - self.declared - self.covered)
        for one in (feature, *brought):
            if one in self.doubted:
                return UNDECIDED, self.doubted[one]
            if one not in rules.provable():
                return UNDECIDED, f"no rule covers every use of {name_of(one)}"
        if feature in self.covered:
            return UNNEEDED, "implied by " + next(name_of(c) for c in self.chosen if feature in implied(c))
        others = closure(self.declared & self.chosen.keys())
        weaker = [name_of(one) for one in self.chosen if one in implied(feature) - others - self.declared]
        return UNNEEDED, f"the weaker {' and '.join(weaker)} would do" if weaker else "nothing needs it"


def judge(profile: Profile) -> list[Verdict]:
    """Verdicts on capabilities, then on extensions: first the declared, in order, then the others."""
    choice = _Choice(profile.version, profile.declared)
    blind = (profile.groups.index(tables.NEWER),) if tables.NEWER in profile.groups else None
    table = tables.causes().needs
    wanted: list[tuple[Need, Why]] = [
        (need, (place,))
        for place, group in enumerate(profile.groups)
        for need in table[group]
        if need.options
    ]
    choice.meet([pair for pair in wanted if isinstance(pair[0].options[0], int)])
    statuses: dict[Feature, tuple[str, Why]] = {}
    statuses |= {one: choice.status(one, blind) for one in profile.declared if isinstance(one, int)}

    # Capabilities need their extensions, as surely as they themselves are needed.
    wanted = [pair for pair in wanted if isinstance(pair[0].options[0], str)]
    unsure = closure(one for one, (status, _) in statuses.items() if status == UNDECIDED)
    absent = choice.covered - choice.available
    for capability in sorted((choice.available | absent) & _FROM_EXTENSIONS):
        entry = CAPABILITIES[capability]
        strengths = [SHOULD] if capability in choice.covered else [MAY] * (capability in unsure)
        if capability in choice.declared or (capability in absent and capability in choice.chosen):
            strengths += [MUST] * choice.declared.isdisjoint(entry.extensions)
        wanted += [(_extension_need(capability, one), f"OpCapability {entry.name}") for one in strengths]
    choice.meet(wanted)
    statuses |= {one: choice.status(one, blind) for one in profile.declared if isinstance(one, str)}

    verdicts = [Verdict(one, True, *status) for one, status in statuses.items()]
    # A capability that the grammar lacks may imply any other.
    unknown = any(isinstance(one, int) and one not in CAPABILITIES for one in profile.declared)
    provided = choice.available | ({_MATRIX} if _SHADER in absent else set())  # compilers never spell it out
    for one, reason in choice.chosen.items():
        if one not in statuses:
            status = REQUIRED if one in provided else UNDECIDED if unknown else MISSING
            verdicts.append(Verdict(one, False, status, reason))
    return sorted(verdicts, key=lambda verdict: isinstance(verdict.feature, str))


def corrected(profile: Profile, trim: bool) -> list[Feature]:
    """What a module should declare: what it does, with the missing and perhaps without the unneeded."""
    declared, tried = list(profile.declared), set()
    while tuple(declared) not in tried:  # one change can make way for another
        tried.add(tuple(declared))
        verdicts = judge(profile._replace(declared=tuple(declared)))
        unneeded = {verdict.feature for verdict in verdicts if trim and verdict.status == UNNEEDED}
        declared = [one for one in declared if one not in unneeded]
        declared += [verdict.feature for verdict in verdicts if verdict.status == MISSING]
        for verdict in verdicts:  # those that only an unneeded capability implied
            if verdict.status == REQUIRED and verdict.feature not in closure(declared):
                declared.append(verdict.feature)
    return declared
