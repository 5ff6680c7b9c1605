"""Which capabilities and extensions each module needs, lacks, or declares for nothing."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from ...corpus.corpus import Corpus
from ...spirv import grammar
from ...spirv.table import RESULT_AT, Table
from ..names import lookup
from . import scan, tables
from .needs import KINDS, kind_of, name_of
from .verdicts import STATUSES, judge, profiles, shared_rows

_KIND, _STATUS = pd.CategoricalDtype(list(KINDS)), pd.CategoricalDtype(list(STATUSES))


@cache
def _has_subject() -> np.ndarray:
    """By opcode: whether word 1 is the result's type, or the id that the instruction acts on."""
    found = np.zeros(1 << 16, bool)
    for entry in grammar.entries("Op").values():
        found[entry.value] = entry.operands[:1] in (["IdResultType"], ["IdRef"])
    return found


def _reasons(table: Table, modules: np.ndarray, places: np.ndarray, causes: np.ndarray) -> pa.Array:
    """Instructions in short, as in "%sum = OpFAdd %half: 16-bit float arithmetic"."""
    at = table.start[modules] + table.offsets[table.first[modules] + places]
    opcodes = table.words[at] & 0xFFFF
    results, subjects = np.flatnonzero(RESULT_AT[opcodes]), np.flatnonzero(_has_subject()[opcodes])
    named = np.r_[results, subjects]
    ids = table.words[at[named] + np.r_[RESULT_AT[opcodes[results]], np.ones(len(subjects), int)]]
    # Nothing after a definition changes its name or that of its type, so the rest need not be named.
    reach = np.where(RESULT_AT[opcodes[named]], places[named] + 1, table.length[modules[named]])
    length = np.zeros(table.modules, np.int64)
    np.maximum.at(length, modules[named], reach)
    names = lookup(table._replace(length=length), modules[named], ids)

    # Each reason is five pieces: a text, the result's name, a text, the subject's name, a text.
    shapes, distinct = pd.factorize(causes << 16 | opcodes)
    texts = [""]
    for shape in distinct.tolist():
        opcode, cause = shape & 0xFFFF, tables.causes().text[shape >> 16]
        middle = (
            " = " * bool(RESULT_AT[opcode]) + grammar.name("Op", opcode) + " %" * _has_subject().item(opcode)
        )
        texts += ["%" * bool(RESULT_AT[opcode]), middle, cause and f": {cause}"]
    pieces = np.zeros((len(at), 5), np.int64)
    pieces[:, ::2] = 3 * shapes[:, None] + [1, 2, 3]
    pieces[named, np.repeat([1, 3], [len(results), len(subjects)])] = len(texts) + np.arange(len(named))
    flat = pa.concat_arrays([pa.array(texts, names.type), names]).take(pieces.ravel())
    _, bounds, text = flat.buffers()
    starts = np.frombuffer(bounds, np.int64, len(flat) + 1)[::5].copy()
    return pa.LargeStringArray.from_buffers(len(at), pa.py_buffer(starts), text)


def capability_sets(corpus: Corpus) -> pd.DataFrame:
    """One row per capability or extension that a module declares or needs.

    `status` is required, missing, unneeded or undecided. `reason` names the first instruction that needs
    it, or says why none does. A required row that is not `declared` is implied by another capability.
    """
    table = corpus.table
    findings = scan.scan(table)
    distinct, which = profiles(table, findings)
    judged = [judge(profile) for profile in distinct]
    verdicts = [verdict for own in judged for verdict in own]

    counts, rows = shared_rows(np.array([len(own) for own in judged], np.int64), which)
    modules = np.repeat(np.arange(table.modules), counts)

    # A verdict that cites findings takes the earliest.
    whys = [v.why if isinstance(v.why, tuple) else (-1,) for v in verdicts]
    most = max(map(len, whys), default=1)
    places = np.array([(why * most)[:most] for why in whys], np.int64).reshape(-1, most)[rows]
    cited = np.flatnonzero(places[:, 0] >= 0)
    found = (np.cumsum(findings.counts) - findings.counts)[modules[cited], None] + places[cited]
    found = found[np.arange(len(found)), findings.instructions[found].argmin(axis=1)]
    instructions = _reasons(table, modules[cited], findings.instructions[found], findings.causes[found])
    texts = pa.array([v.why if isinstance(v.why, str) else "" for v in verdicts], instructions.type)
    reasons = rows.copy()
    reasons[cited] = len(texts) + np.arange(len(cited))

    def column(values: list[str], dtype: pd.CategoricalDtype) -> pd.Categorical:
        codes = {category: code for code, category in enumerate(dtype.categories.tolist())}
        own = np.array([codes[value] for value in values], np.int32)
        return pd.Categorical.from_codes(own[rows], dtype=dtype, validate=False)

    names = [name_of(v.feature) for v in verdicts]
    declared = np.array([v.declared for v in verdicts], bool)[rows]
    columns = {
        "kind": column([kind_of(v.feature) for v in verdicts], _KIND),
        "name": column(names, pd.CategoricalDtype(pd.Index(sorted(set(names)), "str"))),
        "declared": pd.arrays.BooleanArray(declared, np.zeros(len(rows), bool)),
        "status": column([v.status for v in verdicts], _STATUS),
        "reason": pd.array(pa.concat_arrays([texts, instructions]).take(reasons), "str"),
    }
    return corpus.frame(counts, columns)


def capability_matrix(data: Corpus | pd.DataFrame, kind: str = "capability") -> pd.DataFrame:
    """Modules down, capabilities (or extensions) across, commonest first. A cell is a status, or NA.

    `data` is a corpus, or rows of `capability_sets`.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
    sets = capability_sets(data) if isinstance(data, Corpus) else data
    modules = pd.Index(data.names if isinstance(data, Corpus) else sets.module.unique(), "str", name="module")
    sets = sets[sets.kind == kind]
    names = pd.Index(sets.name.astype("str").value_counts().index, name="name")
    codes = np.full((len(names), len(modules)), -1, np.int8)
    places = names.get_indexer(sets.name), modules.get_indexer(sets.module)
    codes[places] = pd.Index(STATUSES).get_indexer(sets.status)
    cells = {name: pd.Categorical.from_codes(own, STATUSES) for name, own in zip(names, codes, strict=True)}
    return pd.DataFrame(cells, modules, names)
