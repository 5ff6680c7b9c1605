"""Which devices accept which modules, going by capabilities, extensions and SPIR-V version."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..analysis.capabilities import scan, verdicts
from ..analysis.capabilities.needs import KINDS, kind_of, name_of
from ..corpus.corpus import Corpus
from ..files import StrPath, bundled
from . import device as probing
from .profiles import read_profiles
from .requirements import Device
from .target import Target

Devices = StrPath | Target | Device | Iterable[StrPath | Target | Device] | None
Lacks = list[tuple[str | None, str | None]]  # a feature, and the declaration that asks for it


def _is_file(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    try:
        Target.parse(item)
    except ValueError:
        return item.lower().endswith(".json") or os.sep in item or Path(item).exists()
    return False


def _devices(devices: Devices) -> dict[str, Device]:
    """By name, targets first. Different devices of one name get a suffix."""
    items = [bundled("data") / "devices.json"] if devices is None else devices
    items = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
    if not items:
        raise ValueError("no devices were given: name targets or Vulkan Profiles files")
    targets = [item for item in items if not isinstance(item, Device) and not _is_file(item)]
    files = [item for item in items if _is_file(item)]
    found = probing.devices(targets) if targets else []  # type: ignore[arg-type]
    found += read_profiles(files) + [item for item in items if isinstance(item, Device)]  # type: ignore[arg-type]
    named: dict[str, Device] = {}
    for one in found:
        name, uses = one.name, 1
        while name in named and _offer(named[name]) != _offer(one):
            name = f"{one.name}~{(uses := uses + 1)}"
        named[name] = one
    return named


def _offer(device: Device) -> tuple:
    return device.api_version, device.extensions, device.features, device.properties


def _lacks(corpus: Corpus, devices: Iterable[Device], trim: bool) -> tuple[list[list[Lacks]], np.ndarray]:
    """For each distinct set of declarations, what each device lacks; and each module's set."""
    profiles, which = verdicts.profiles(corpus.table, scan.scan(corpus.table))
    places: dict[tuple, int] = {}
    keys = [(one.version, *(verdicts.corrected(one, trim) if trim else one.declared)) for one in profiles]
    sets = np.array([places.setdefault(key, len(places)) for key in keys], np.int64)[which]
    found = []
    for version, *features in places:
        names = {kind: [name_of(one) for one in features if kind_of(one) == kind] for kind in KINDS}
        own: list[Lacks] = []
        for device in devices:
            missing = device.missing(names["capability"], names["extension"], version)
            causes = {device.lacks(name): name for name in map(name_of, features[::-1])} if missing else {}
            own.append([(feature, causes.get(feature)) for feature in missing])
        found.append(own)
    return found, sets


def support(corpus: Corpus, devices: Devices = None, trim: bool = False) -> pd.DataFrame:
    """One row per module, device and feature that the device lacks; `missing` is NA if it lacks none.

    `devices` are targets, whose drivers are asked, and Vulkan Profiles or `vulkaninfo --json` files.
    None takes the recorded devices of data/devices.json. `declaration` is the capability or extension that
    asks for the feature. With `trim`, modules are taken as `postprocess(trim=True)` would leave them.
    """
    named = _devices(devices)
    lacks, sets = _lacks(corpus, named.values(), trim)
    rows = [
        (place, name, not own, *pair)
        for place, each in enumerate(lacks)
        for name, own in zip(named, each, strict=True)
        for pair in own or [(None, None)]
    ]
    types = {"device": pd.CategoricalDtype(pd.Index(named, "str")), "supported": "boolean"}
    distinct = pd.DataFrame(rows, columns=["set", "device", "supported", "missing", "declaration"])
    distinct = distinct.astype(types | {"missing": "str", "declaration": "str"})
    distinct = distinct.astype({"missing": "category", "declaration": "category"})
    counts, taken = verdicts.shared_rows(np.bincount(distinct.pop("set").to_numpy(np.int64)), sets)
    return corpus.frame(counts, {name: column.array.take(taken) for name, column in distinct.items()})


def support_summary(corpus: Corpus, devices: Devices = None, by: str = "device") -> pd.DataFrame:
    """Per device, how many modules fail on it; or with `by="module"`, on how many devices each module fails.

    `won_back` counts the failures that `postprocess(trim=True)` would end, and `commonest` is the feature
    that is most often missing.
    """
    if by not in ("device", "module"):
        raise ValueError(f"by must be 'device' or 'module', not {by!r}")
    named = _devices(devices)
    (lacks, sets), (trimmed, trimmed_sets) = (_lacks(corpus, named.values(), trim) for trim in (False, True))
    sets, trimmed_sets = sets[corpus.slots], trimmed_sets[corpus.slots]

    def failing(lacks: list[list[Lacks]]) -> np.ndarray:
        return np.array([[bool(own) for own in each] for each in lacks], bool).reshape(-1, len(named))

    def commonest(weighted: Iterable[tuple[Lacks, int]]) -> str | None:
        counts: Counter[str | None] = Counter()
        for own, weight in weighted:
            counts.update({feature: weight for feature, _ in own})
        return max(counts, key=counts.__getitem__, default=None)

    before, after = failing(lacks)[sets], failing(trimmed)[trimmed_sets]
    if by == "device":
        weights = np.bincount(sets, minlength=len(lacks)).tolist()
        labels, total, axis = list(named), "modules", 0
        tops = [commonest(zip([each[n] for each in lacks], weights, strict=True)) for n in range(len(named))]
    else:
        labels, total, axis = corpus.names, "devices", 1
        tops = np.array([commonest((own, 1) for own in each) for each in lacks], object)[sets].tolist()
    columns = {
        by: pd.Categorical(labels, pd.Index(labels, "str")),
        total: pd.array([before.shape[axis]] * len(labels), "Int64"),
        "failing": pd.array(before.sum(axis), "Int64"),
        "won_back": pd.array((before & ~after).sum(axis), "Int64"),
        "commonest": pd.array(tops, "str"),
    }
    return pd.DataFrame(columns)
