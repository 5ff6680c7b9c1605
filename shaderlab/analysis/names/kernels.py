"""Naming is sequential, since each name depends on those taken before it."""

# Numba's integer types are not Python's.
# mypy: disable-error-code="assignment, arg-type, return-value"

from typing import NamedTuple

import numpy as np

from ...spirv import grammar, op
from ...spirv.table import RESULT_AT, Table, kernel
from . import rules as r

LONGEST = 256  # a longer suggestion gives way to the id's number
ROOM = LONGEST + 11  # with "_" and a counter
COLLIDED, HAS_RAW = 8, 16  # flags beside the origin
_BUILT_IN = grammar.values("Decoration")["BuiltIn"]
_ID, _BEGIN, _END, _FLAGS, _COUNTER, _SOURCE = range(6)  # the record of a name


class Survey(NamedTuple):
    stop: np.ndarray  # per module: from this instruction on, every id is named by its number
    numeric: np.ndarray  # per module: an OpName starts with a digit, so even numbers can collide
    values: np.ndarray  # per OpConstant: its literal
    literals: np.ndarray  # the arguments of `rules.literal`, with few repeats


class Rows(NamedTuple):
    counts: np.ndarray  # per module
    ids: np.ndarray
    opcodes: np.ndarray
    flags: np.ndarray
    offsets: np.ndarray  # into `text`, as Arrow lays strings out
    text: np.ndarray
    raw: np.ndarray  # the OpName of each row with HAS_RAW, and a NUL. Empty where not wanted


@kernel
def _survey(
    table: Table,
    rule: np.ndarray,
    result_at: np.ndarray,
    out: Survey,
    rows: Rows,
    defined: np.ndarray,
    recent: np.ndarray,
) -> tuple[int, int]:
    """Fill in `out`, and list the ids where `rows.counts` is -1. Returns the numbers of literals and rows.

    `defined` holds each id's instruction plus 1. Entries from other modules fall outside this one's range.
    """
    offsets, opcodes, literals, ids, row_opcodes = (
        table.offsets,
        table.opcodes,
        out.literals,
        rows.ids,
        rows.opcodes,
    )
    row = constants = distinct = 0
    for m in range(len(table.start)):
        words, listing, before = table.words[table.start[m] :], rows.counts[m] < 0, row
        first, last = np.uint64(table.first[m]), np.uint64(table.first[m] + table.length[m])
        stop, numeric = first, False
        for i in range(first, last):
            opcode, at = opcodes[i], offsets[i]
            if result_at[opcode] and (listing or rule[opcode]):
                result = words[at + result_at[opcode]]
                if not first < defined[result] <= i:
                    defined[result] = i + np.uint64(1)
                    if listing:
                        ids[row], row_opcodes[row] = result, opcode
                        row += 1
            if not rule[opcode]:
                continue
            stop = i + np.uint64(1)
            if opcode == op.Name:
                numeric |= 48 <= words[at + 2] & 0xFF <= 57
            elif opcode == op.Constant:
                kind, width, variant = 0, 0, -1
                j = defined[words[at + 1]] - np.uint64(1) if words[at + 1] < len(defined) else i
                if first <= j < i and (opcodes[j] == op.TypeInt or opcodes[j] == op.TypeFloat):
                    kind, width = opcodes[j], words[offsets[j] + 2]
                    variant = words[offsets[j] + 3] if words[offsets[j]] >> 16 > 3 else -1
                low, high = np.int64(words[at + 3]), np.int64(words[at + 4] if words[at] >> 16 > 4 else 0)
                key = (np.int64(kind), np.int64(width), np.int64(variant), low, high)
                slot = ((low + high * 31 + (kind + width + variant) * 65599) * 0x9E3779B1 >> 24) & (
                    len(recent) - 1
                )
                known = recent[slot] < distinct
                for k in range(5):
                    known = known and literals[recent[slot], k] == key[k]
                    literals[distinct, k] = key[k]
                if not known:
                    recent[slot] = distinct
                    distinct += 1
                out.values[constants] = recent[slot]
                constants += 1
        out.stop[m], out.numeric[m] = last if numeric else stop, numeric
        if listing:
            rows.counts[m] = row - before
    return distinct, row


@kernel
def _decimal(out: np.ndarray, at: int, value: int) -> int:
    number, ten = np.uint32(value), np.uint32(10)
    at += 1 + (number > 9) + (number > 99) + (number > 999)
    limit = 10_000
    while number >= limit:
        at, limit = at + 1, limit * 10
    digit = np.uint64(at)
    while True:
        digit -= np.uint64(1)
        out[digit] = 48 + number % ten
        number = np.uint32(number // ten)
        if not number:
            return at


@kernel
def _copy(out: np.ndarray, at: int, source: np.ndarray, begin: int, end: int) -> int:
    """Append bytes, up to `end` or a NUL."""
    while begin < end and source[np.uint64(begin)]:
        out[np.uint64(at)] = source[np.uint64(begin)]
        at, begin = at + 1, begin + 1
    return at


@kernel
def _name(
    table: Table,
    data: np.ndarray,
    rules: r.Rules,
    result_at: np.ndarray,
    survey: Survey,
    literals: tuple[np.ndarray, np.ndarray],
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    rows: Rows,
) -> int:
    """Name each module's ids, then write the names that `rows` asks for. Returns the length of `rows.raw`.

    `record_of` is never cleared: an entry counts only if its record points back at the id.
    """
    record_of, records, taken, names = scratch
    words, steps, vocabulary, texts = table.words, rules.steps, rules.vocabulary, rules.text
    literal_text, literal_at = literals
    ids, offsets, flags_of, text, raw = rows.ids, rows.offsets, rows.flags, rows.text, rows.raw
    zero = np.int64(0)  # not a literal, for which Numba would compile the helpers again
    row = constants = written = raw_written = zero
    for m in range(len(table.start)):
        start, count, begin, mask = table.start[m], zero, zero, 1
        bound = words[start + 3]
        while mask < 2 * (survey.stop[m] - table.first[m]):
            mask = 2 * mask + 1
        for slot in range(mask + 1):
            taken[slot] = -1
        for i in range(table.first[m], survey.stop[m]):
            key, at = np.int64(table.opcodes[i]), start + table.offsets[i]
            size, target = words[at] >> 16, words[at + result_at[key]]
            if key == op.Name:
                target = words[at + 1]
            elif key == op.Decorate and size > 3 and words[at + 2] == _BUILT_IN:
                if words[at + 3] >= r.OTHER or not vocabulary[r.BUILT_IN_WORDS, words[at + 3]]:
                    continue
                target = words[at + 1]
            elif not result_at[key]:
                continue
            elif key == op.Constant:
                constants += 1
            elif key == op.TypeInt and not words[at + 3]:
                key = r.UNSIGNED
            elif key == op.TypeFloat and size > 3 and words[at + 3] < r.OTHER:
                key = r.ENCODED if vocabulary[r.ENCODING_WORDS, words[at + 3]] else key
            if target >= bound or (record_of[target] < count and records[record_of[target], _ID] == target):
                continue

            rule, end, step = rules.rule[key], begin, 0
            while steps[rule, step, 0] != r.END:
                what, operand = steps[rule, step, 0], steps[rule, step, 1]
                step += 1
                word = np.int64(target if what <= r.ID else words[at + operand])
                if what == r.TEXT:
                    end = _copy(names, end, texts, operand, len(texts))
                elif what == r.VALUE:
                    end = _copy(
                        names, end, literal_text, literal_at[survey.values[constants - 1]], len(literal_text)
                    )
                elif what == r.STRING:
                    names[end], before = 95, end  # an empty string is "_"
                    last = 4 * (at + min(size, operand + LONGEST // 4 + 1))
                    end = max(end + 1, _copy(names, end, data, 4 * (at + operand), last))
                    for k in range(before, end):
                        names[k] = rules.sanitised[names[k]]
                elif what >= r.VOCABULARY:
                    own = np.int64(vocabulary[what - r.VOCABULARY, word] if word < r.OTHER else 0)
                    end = _copy(
                        names, end, texts, own or vocabulary[what - r.VOCABULARY, r.OTHER], len(texts)
                    )
                    if not own:
                        end = _decimal(names, end, word)
                elif (
                    what == r.NAME
                    and word < bound
                    and record_of[word] < count
                    and records[record_of[word], _ID] == word
                ):
                    end = _copy(
                        names, end, names, records[record_of[word], _BEGIN], records[record_of[word], _END]
                    )
                else:
                    end = _decimal(names, end, word)
            flags = np.int64(rules.origin[rule])
            if end - begin > LONGEST:
                end, flags = _decimal(names, begin, np.int64(target)), r.TOO_LONG

            # Look for the name among those taken. Its first holder counts the suffixes handed out.
            stem, holder = end, -1
            while rule or survey.numeric[m]:
                code = 0
                for k in range(begin, end):
                    code = (code + names[np.uint64(k)]) * 0x1E3779B97F4A7C15
                slot, same = code >> 32 & mask, False
                while taken[slot] >= 0:
                    shift = records[taken[slot], _BEGIN] - begin
                    same, k = records[taken[slot], _END] - shift == end, begin
                    while same and k < end:
                        same, k = names[k] == names[k + shift], k + 1
                    if same:
                        break
                    slot = slot + 1 & mask
                if not same:
                    taken[slot] = count
                    break
                holder = taken[slot] if holder < 0 else holder
                names[stem] = 95
                end, flags = _decimal(names, stem + 1, records[holder, _COUNTER]), flags | COLLIDED
                records[holder, _COUNTER] += 1
            record = (np.int64(target), begin, end, flags | HAS_RAW * (key == op.Name), zero, at)
            for k in range(6):
                records[count, k] = record[k]
            record_of[target], count, begin = count, count + 1, end

        for k in range(np.uint64(row), np.uint64(row + rows.counts[m])):
            target, flags = ids[k], r.NUMBERED
            own = record_of[target] if target < bound else count
            if own < count and records[own, _ID] == target:
                flags, at = records[own, _FLAGS], records[own, _SOURCE]
                written = _copy(text, written, names, records[own, _BEGIN], records[own, _END])
                if flags & HAS_RAW and len(raw):
                    raw_written = (
                        _copy(raw, raw_written, data, 4 * (at + 2), 4 * (at + (words[at] >> 16))) + 1
                    )
                    raw[raw_written - 1] = 0
            else:
                written = _decimal(text, written, np.int64(target))
            flags_of[k], offsets[k + np.uint64(1)] = flags, written
        row += rows.counts[m]
    return raw_written


def name_rows(table: Table, wanted: tuple[np.ndarray, np.ndarray] | None = None) -> Rows:
    """The names of every defined id, in order of definition, or of the wanted: (count per module, ids).

    Buffers have room for the worst case. Pages that are never written cost nothing.
    """
    lengths = table.length.tolist()
    total, longest = sum(lengths), max(lengths, default=0)
    bound = max(table.words[table.start + 3].tolist(), default=0)
    counts, ids = wanted or (np.full(table.modules, -1), np.empty(total, np.uint32))
    size, byte = len(ids), np.uint8
    raw = np.empty(0 if wanted else 4 * sum(table.size.tolist()), byte)
    rows = Rows(
        counts,
        ids,
        np.empty(size, np.uint16),
        np.empty(size, byte),
        np.empty(size + 1, np.int64),
        np.empty(size * ROOM, byte),
        raw,
    )
    survey = Survey(
        np.empty(table.modules, np.int64),
        np.empty(table.modules, np.bool_),
        np.empty(total, np.uint32),
        np.empty((total, 5), np.int64),
    )
    recent = np.zeros(1 << min(16, (total // 8).bit_length()), np.uint32)
    literals, listed = _survey(
        table, r.RULES.rule, RESULT_AT, survey, rows, np.zeros(bound, np.uint64), recent
    )
    texts = r.pack(r.literal(*row) for row in survey.literals[:literals].tolist())
    scratch = (
        np.empty(bound, np.uint32),
        np.empty((longest, 6), np.int64),
        np.empty(4 * longest + 2, np.int32),
        np.empty((longest + 3) * ROOM, byte),
    )
    rows.offsets[0] = 0
    raw_size = _name(table, table.words.view(byte), r.RULES, RESULT_AT, survey, texts, scratch, rows)
    size = size if wanted else listed
    for array, used in zip(rows[1:], (size, size, size, size + 1, rows.offsets[size], raw_size), strict=True):
        array.resize(used, refcheck=False)
    return rows
