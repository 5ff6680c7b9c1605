"""Naming is sequential, since each name depends on those taken before it."""

# Numba's integer types are not Python's, and its stubs lack some options.
# mypy: disable-error-code="assignment, arg-type, return-value, call-overload"

from typing import NamedTuple

import numpy as np
from numba import njit

from ...spirv import grammar, op
from ...spirv.jit import lean_kernel
from ...spirv.table import RESULT_AT, Table
from . import rules as r

LONGEST = 256  # a longer suggestion gives way to the id's number
ROOM = LONGEST + 11  # with "_" and a counter
COLLIDED, HAS_RAW = 8, 16  # flags beside the origin
_BUILT_IN = grammar.values("Decoration")["BuiltIn"]
_ID, _BEGIN, _END, _FLAGS, _COUNTER, _SOURCE = range(6)  # the record of a name

inlined = njit(forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Survey(NamedTuple):
    stop: np.ndarray  # per module: from this instruction on, every id is named by its number
    numeric: np.ndarray  # per module: an OpName starts with a digit, so even numbers can collide
    values: np.ndarray  # per OpConstant: its row of `literals`
    literals: np.ndarray  # the arguments of `rules.literal`, with few repeats
    recent: np.ndarray  # rows of `literals`, by hash
    defined: np.ndarray  # per id: its instruction plus 1. Stale entries fall outside the module


class Names(NamedTuple):
    """The names given so far in one module."""

    record_of: np.ndarray  # per id. Never cleared: an entry counts only if its record points back
    records: np.ndarray
    taken: np.ndarray  # records, by the hash of their name
    text: np.ndarray
    literal_text: np.ndarray
    literal_at: np.ndarray


class Rows(NamedTuple):
    counts: np.ndarray  # per module
    ids: np.ndarray
    opcodes: np.ndarray
    flags: np.ndarray
    offsets: np.ndarray  # into `text`, as Arrow lays strings out
    text: np.ndarray
    raw: np.ndarray  # the OpName of each row with HAS_RAW, and a NUL. Empty where not wanted


@inlined
def _literal(words: np.ndarray, at: int, type_at: int, survey: Survey, count: int) -> int:
    """The row of `literals` for an OpConstant: a recent equal one, or else row `count`, newly written."""
    opcode, width, variant = 0, 0, -1
    if type_at:
        opcode, width = words[type_at] & 0xFFFF, words[type_at + 2]
        variant = words[type_at + 3] if words[type_at] >> 16 > 3 else -1
    low, high = np.int64(words[at + 3]), np.int64(words[at + 4] if words[at] >> 16 > 4 else 0)
    key = (np.int64(opcode), np.int64(width), np.int64(variant), low, high)
    slot = (low + high * 31 + (opcode + width + variant) * 65599) * 0x9E3779B1 >> 24 & len(survey.recent) - 1
    known = survey.recent[slot] < count
    for k in range(5):
        known = known and survey.literals[survey.recent[slot], k] == key[k]
        survey.literals[count, k] = key[k]
    if not known:
        survey.recent[slot] = count
    return survey.recent[slot]


@lean_kernel
def _survey(table: Table, rule: np.ndarray, result_at: np.ndarray, survey: Survey, rows: Rows) -> int:
    """Fill in `survey`, and list the ids where `rows.counts` is -1. Returns the number of literals."""
    offsets, opcodes, defined, one = table.offsets, table.opcodes, survey.defined, np.uint64(1)
    row = constants = literals = np.int64(0)
    for m in range(len(table.start)):
        words, listing, before = table.words[table.start[m] :], rows.counts[m] < 0, row
        first, last = np.uint64(table.first[m]), np.uint64(table.first[m] + table.length[m])
        stop, numeric = first, False
        for i in range(first, last):
            opcode, at = opcodes[i], offsets[i]
            if result_at[opcode] and (listing or rule[opcode]):
                result = words[at + result_at[opcode]]
                if not first < defined[result] <= i:
                    defined[result] = i + one
                    if listing:
                        rows.ids[row], rows.opcodes[row] = result, opcode
                        row += 1
            if rule[opcode]:
                stop = i + one
                if opcode == op.Name:
                    numeric |= 48 <= words[at + 2] & 0xFF <= 57
                elif opcode == op.Constant:
                    j = defined[words[at + 1]] - one if words[at + 1] < len(defined) else i
                    typed = first <= j < i and (opcodes[j] == op.TypeInt or opcodes[j] == op.TypeFloat)
                    own = _literal(words, at, offsets[j] if typed else 0, survey, literals)
                    survey.values[constants] = own
                    constants, literals = constants + 1, literals + (own == literals)
        survey.stop[m], survey.numeric[m] = last if numeric else stop, numeric
        if listing:
            rows.counts[m] = row - before
    return literals


@inlined
def _decimal(out: np.ndarray, at: int, value: int) -> int:
    """Append a number."""
    number, ten = np.uint32(value), np.uint32(10)
    at, limit = at + 1 + (number > 9) + (number > 99) + (number > 999), 10_000
    while number >= limit:
        at, limit = at + 1, limit * 10
    digit = np.uint64(at)
    while True:
        digit -= np.uint64(1)
        out[digit] = 48 + number % ten
        number = np.uint32(number // ten)
        if not number:
            return at


@inlined
def _copy(out: np.ndarray, at: int, source: np.ndarray, begin: int, end: int) -> int:
    """Append bytes, up to `end` or a NUL."""
    while begin < end and source[np.uint64(begin)]:
        out[np.uint64(at)] = source[np.uint64(begin)]
        at, begin = at + 1, begin + 1
    return at


@inlined
def _record(names: Names, count: int, id: int) -> int:
    """An id's record among the first `count`, or -1."""
    own = np.int64(names.record_of[id]) if id < len(names.record_of) else count
    return own if own < count and names.records[own, _ID] == id else -1


@inlined
def _select(words: np.ndarray, at: int, result_at: np.ndarray, vocabulary: np.ndarray) -> tuple[int, int]:
    """The key of an instruction's rule, and the id that it names, or 0."""
    key, size = np.int64(words[at] & 0xFFFF), words[at] >> 16
    where = np.int64(result_at[key])
    if key == op.Name:
        where = 1
    elif key == op.Decorate and size > 3 and words[at + 2] == _BUILT_IN and words[at + 3] < r.OTHER:
        where = 1 if vocabulary[r.BUILT_IN_WORDS, words[at + 3]] else 0
    elif key == op.TypeInt and not words[at + 3]:
        key = r.UNSIGNED
    elif key == op.TypeFloat and size > 3 and words[at + 3] < r.OTHER:
        key = r.ENCODED if vocabulary[r.ENCODING_WORDS, words[at + 3]] else key
    return key, np.int64(words[at + where]) if where else 0


@inlined
def _append(what: int, word: int, rules: r.Rules, names: Names, count: int, end: int) -> int:
    """Carry out one step of a rule."""
    if what == r.TEXT:
        return _copy(names.text, end, rules.text, word, len(rules.text))
    if what == r.VALUE:
        return _copy(names.text, end, names.literal_text, names.literal_at[word], len(names.literal_text))
    own = _record(names, count, word) if what == r.NAME else -1
    if own >= 0:
        return _copy(names.text, end, names.text, names.records[own, _BEGIN], names.records[own, _END])
    if what >= r.VOCABULARY:
        known = word < r.OTHER and rules.vocabulary[what - r.VOCABULARY, word] > 0
        begin = np.int64(rules.vocabulary[what - r.VOCABULARY, word if known else r.OTHER])
        end = _copy(names.text, end, rules.text, begin, len(rules.text))
        if known:
            return end
    return _decimal(names.text, end, word)


@inlined
def _claim(names: Names, mask: int, count: int, begin: int, end: int) -> int:
    """Take a name for record `count`, with a suffix if need be. Returns its new end.

    The first holder of a name counts the suffixes tried, so that none is tried twice.
    """
    text, taken, records, stem, holder = names.text, names.taken, names.records, end, -1
    while True:
        code = 0
        for k in range(begin, end):
            code = (code + text[np.uint64(k)]) * 0x1E3779B97F4A7C15
        slot = code >> 32 & mask
        while taken[slot] >= 0:
            shift = records[taken[slot], _BEGIN] - begin
            same, k = records[taken[slot], _END] - shift == end, begin
            while same and k < end:
                same, k = text[k] == text[k + shift], k + 1
            if same:
                break
            slot = slot + 1 & mask
        if taken[slot] < 0:
            taken[slot] = count
            return end
        holder = taken[slot] if holder < 0 else holder
        text[stem] = 95  # _
        end = _decimal(text, stem + 1, records[holder, _COUNTER])
        records[holder, _COUNTER] += 1


@lean_kernel
def _name(
    table: Table,
    data: np.ndarray,
    rules: r.Rules,
    result_at: np.ndarray,
    survey: Survey,
    names: Names,
    rows: Rows,
) -> int:
    """Name each module's ids, then write out those that `rows` asks for. Returns the length of `rows.raw`."""
    words, text, records = table.words, names.text, names.records
    zero = np.int64(0)  # not a literal, for which Numba would compile the helpers again
    row = constants = written = raw = zero
    for m in range(len(table.start)):
        start, count, begin, mask = table.start[m], zero, zero, zero + 1
        while mask < 2 * (survey.stop[m] - table.first[m]):
            mask = 2 * mask + 1
        for slot in range(mask + 1):
            names.taken[slot] = -1
        for i in range(table.first[m], survey.stop[m]):
            at = start + table.offsets[i]
            key, id = _select(words, at, result_at, rules.vocabulary)
            constants += key == op.Constant
            if not 0 < id < words[start + 3] or _record(names, count, id) >= 0:
                continue
            rule, end, step = rules.rule[key], begin, 0
            while rules.steps[rule, step, 0] != r.END:
                what, word = rules.steps[rule, step, 0], rules.steps[rule, step, 1]
                step += 1
                if what == r.STRING:
                    text[end], before = 95, end  # an empty string is _
                    last = at + min(words[at] >> 16, word + LONGEST // 4 + 1)
                    end = max(end + 1, _copy(text, end, data, 4 * (at + word), 4 * last))
                    for k in range(before, end):
                        text[k] = rules.sanitised[text[k]]
                    continue
                if what == r.VALUE:
                    word = survey.values[constants - 1]
                elif what != r.TEXT:
                    word = id if what == r.ID else words[at + word]
                end = _append(what, word, rules, names, count, end)
            flags = np.int64(rules.origin[rule])
            if end - begin > LONGEST:
                end, flags = _decimal(text, begin, id), r.TOO_LONG
            stem = end
            if rule or survey.numeric[m]:
                end = _claim(names, mask, count, begin, end)
            record = (id, begin, end, flags | COLLIDED * (end > stem) | HAS_RAW * (key == op.Name), zero, at)
            for k in range(6):
                records[count, k] = record[k]
            names.record_of[id], count, begin = count, count + 1, end

        for k in range(np.uint64(row), np.uint64(row + rows.counts[m])):
            id, flags = np.int64(rows.ids[k]), r.NUMBERED
            own = _record(names, count, id)
            if own < 0:
                written = _decimal(rows.text, written, id)
            else:
                flags, at = records[own, _FLAGS], records[own, _SOURCE]
                written = _copy(rows.text, written, text, records[own, _BEGIN], records[own, _END])
                if flags & HAS_RAW and len(rows.raw):
                    raw = _copy(rows.raw, raw, data, 4 * (at + 2), 4 * (at + (words[at] >> 16))) + 1
                    rows.raw[raw - 1] = 0
            rows.flags[k], rows.offsets[k + np.uint64(1)] = flags, written
        row += rows.counts[m]
    return raw


def name_rows(table: Table, wanted: tuple[np.ndarray, np.ndarray] | None = None) -> Rows:
    """The names of every defined id, in order of definition, or of the wanted: (count per module, ids).

    Buffers have room for the worst case. Pages that are never written cost nothing.
    """
    empty, byte = np.empty, np.uint8
    total, longest = table.length.sum(), table.length.max(initial=0)
    bound = table.words[table.start + 3].max(initial=0)
    counts, ids = wanted or (np.full(table.modules, -1), empty(total, np.uint32))
    size, raw = len(ids), empty(0 if wanted else 4 * table.size.sum(), byte)
    rows = Rows(
        counts,
        ids,
        empty(size, np.uint16),
        empty(size, byte),
        np.zeros(size + 1, np.int64),
        empty(size * ROOM, byte),
        raw,
    )
    per_module = empty(table.modules, np.int64), empty(table.modules, np.bool_)
    literals = (
        empty(total, np.uint32),
        empty((total, 5), np.int64),
        np.zeros(1 << min(16, int(total // 8).bit_length()), np.uint32),
    )
    survey = Survey(*per_module, *literals, np.zeros(bound, np.uint64))
    distinct = survey.literals[: _survey(table, r.RULES.rule, RESULT_AT, survey, rows)]
    texts = r.pack(r.literal(*row) for row in distinct.tolist())
    records = empty(bound, np.uint32), empty((longest, 6), np.int64), empty(4 * longest + 2, np.int32)
    names = Names(*records, empty((longest + 3) * ROOM, byte), *texts)
    raw_size = _name(table, table.words.view(byte), r.RULES, RESULT_AT, survey, names, rows)
    size = counts.sum()
    for array, used in zip(rows[1:], (size, size, size, size + 1, rows.offsets[size], raw_size), strict=True):
        array.resize(used, refcheck=False)
    return rows
