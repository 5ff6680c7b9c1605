"""Fossilize archives: their modules, and their pipelines with the recorded state."""

import base64
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import orjson

from ..spirv.jit import kernel
from .state import State, all_stages, is_library, library_lists, own_stages

MAGIC = b"\x81FOSSILIZEDB"
MAX_ENTRY = 256 << 20  # bytes, unpacked
MAX_LIBRARIES = 100  # nested in the libraries of one pipeline
NULL = "0" * 16

APPLICATION, SAMPLER, SET_LAYOUT, LAYOUT, MODULE, RENDER_PASS, GRAPHICS, COMPUTE, LINK, RAY_TRACING = range(
    10
)
KINDS = {GRAPHICS: "graphics", COMPUTE: "compute", RAY_TRACING: "ray_tracing"}
_TAGS = ("application", "sampler", "set layout", "pipeline layout", "module", "render pass")
_ENTRY = struct.Struct("<8x16s16s4I")
# The members that hold hashes of other entries. Libraries have the tag of the pipeline that links them.
_HANDLES = {
    "immutableSamplers": SAMPLER,
    "setLayouts": SET_LAYOUT,
    "layout": LAYOUT,
    "renderPass": RENDER_PASS,
}
# What a damaged payload can raise on its way to being understood.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, zlib.error)

Stored = tuple[int, int, int, Any]  # flags, CRC-32, unpacked size, payload


@kernel
def _varints(data: np.ndarray, words: np.ndarray) -> bool:
    """Decode LEB128 numbers. False unless they fill `words` exactly."""
    count, value, shift = 0, 0, 0
    for byte in data:
        if count == len(words) or shift > 28:
            return False
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            words[count] = value
            count, value, shift = count + 1, 0, 0
    return count == len(words)


def _unpack(flags: int, crc: int, size: int, payload: Any) -> bytes:
    if size > MAX_ENTRY:
        raise ValueError(f"it is over the limit of {MAX_ENTRY >> 20} MiB")
    if crc and zlib.crc32(payload) != crc:
        raise ValueError("its checksum is wrong")
    if flags not in (1, 2):
        raise ValueError(f"it has the unknown encoding {flags}")
    data = zlib.decompressobj().decompress(payload, size + 1) if flags == 2 else bytes(payload)
    if len(data) != size:
        raise ValueError("its size is wrong")
    return data


def _sole(document: State) -> tuple[str, State]:
    """The collection's name and the one object in it."""
    name = next((key for key in document if key != "version"), "")
    [state] = document[name].values()
    return name, state


def _module(data: bytes) -> bytes:
    text, _, packed = data.partition(b"\0")
    state = _sole(orjson.loads(text))[1]
    if "code" in state:
        return base64.b64decode(state["code"])[: state["codeSize"]]
    varints = np.frombuffer(packed, np.uint8)[state["varintOffset"] :][: state["varintSize"]]
    words = np.empty(min(state["codeSize"] // 4, len(varints) + 1), np.uint32)
    if not _varints(varints, words):
        raise ValueError("its words do not match its codeSize")
    return words.tobytes()


class Archive:
    """One `.foz`. It keeps the small state entries, still packed, and streams the modules once."""

    def __init__(self, data: Any) -> None:
        if len(data) < 16 or bytes(data[: len(MAGIC)]) != MAGIC:
            raise ValueError("the Fossilize header is cut short at byte 0")
        if data[15] not in (5, 6):
            raise ValueError(f"Fossilize version {data[15]} is not 5 or 6, at byte 15")
        self.problems: list[str] = []
        self.stages: dict[tuple[int, str], tuple[bool, list[tuple[int, str, str]]]] = {}  # by tag and hash
        self._data = data
        self._modules: dict[str, int] = {}  # the offset of each entry
        self._entries: dict[tuple[int, str], Stored] = {}
        self._shared: dict[tuple[int, str], State] = {}
        self._owners: dict[tuple[int, str], str] = {}
        at, foreign = 16, 0
        while at < len(data):
            end = at + _ENTRY.size
            header = _ENTRY.unpack_from(data, at) if end <= len(data) else None
            if header is None or end + header[2] > len(data):
                self.problems.append(f"the archive is cut short in the entry at byte {at}")
                break
            try:
                tag, name = int(header[0], 16), f"{int(header[1], 16):016x}"
            except ValueError:
                self.problems.append(f"the archive is damaged: no entry starts at byte {at}")
                break
            if tag == MODULE:
                self._modules.setdefault(name, at)
            elif 0 <= tag <= RAY_TRACING:
                self._entries.setdefault((tag, name), (*header[3:], bytes(data[end : end + header[2]])))
            foreign += tag >> 32 != 0
            at = end + header[2]
        if foreign and not self._entries and not self._modules:
            raise ValueError("this is Mesa's shader cache, which holds driver binaries and no SPIR-V")
        self._applications = self._read_applications()

    def _read_applications(self) -> dict[str, State]:
        """Each application's settings. A merged archive has several, and links say whose each pipeline is."""
        found: dict[str, State] = {}
        several = sum(tag == APPLICATION for tag, _ in self._entries) > 1
        for tag, name in [key for key in self._entries if key[0] in (APPLICATION, LINK)]:
            stored = self._entries.pop((tag, name))
            try:
                if tag == APPLICATION:
                    found[name] = {"damaged": True}
                    document = orjson.loads(_unpack(*stored))
                    features = dict(document["physicalDeviceFeatures"])
                    found[name] = {"application": dict(document["applicationInfo"]), "features": features}
                elif several:
                    link = orjson.loads(_unpack(*stored))["link"]
                    self._owners.setdefault((link["tag"], link["hash"]), str(link["application"]))
            except _MALFORMED as error:
                self.problems.append(f"application entry {name} is unreadable: {error}")
        return found

    def modules(self) -> Iterator[tuple[str, bytes]]:
        """Each module's hash and SPIR-V. Afterwards the archive no longer refers to its file."""
        data, self._data = self._data, None
        for name, at in self._modules.items():
            stored, flags, crc, size = _ENTRY.unpack_from(data, at)[2:]
            try:
                yield (
                    name,
                    _module(_unpack(flags, crc, size, data[at + _ENTRY.size : at + _ENTRY.size + stored])),
                )
            except _MALFORMED as error:
                self.problems.append(f"module {name} is unreadable: {error}, at byte {at}")
        for tag, name in self._entries:
            if tag in KINDS:
                try:
                    self.stages[tag, name] = self._stages(tag, name)
                except _MALFORMED as error:
                    self.problems.append(f"pipeline {name} is unreadable: {error}")

    def _stages(self, tag: int, name: str) -> tuple[bool, list[tuple[int, str, str]]]:
        """Whether a pipeline is a library, and the bit, module and entry point of each of its stages."""
        state = self._state(tag, name, str, [])
        return is_library(state), [(int(s["stage"]), s["module"], str(s["name"])) for s in all_stages(state)]

    def pipeline(self, tag: int, name: str, module: Callable[[str], str]) -> tuple[State, State]:
        """A pipeline's create info and its application's settings. Raises ValueError.

        Each handle is replaced by the state that it names, and each module's by `module(handle)`.
        """
        owner = self._owners.get((tag, name))
        if owner not in self._applications and len(self._applications) > 1:
            raise ValueError("the archive does not say which of its applications made this pipeline")
        settings = self._applications.get(owner or "") or next(iter(self._applications.values()), {})
        if "damaged" in settings:
            raise ValueError("the application's entry is unreadable")
        return self._state(tag, name, module, []), settings

    def _state(
        self, tag: int, name: str, module: Callable[[str], str], nested: list[str], depth: int = 0
    ) -> State:
        if (tag, name) in self._shared:
            return self._shared[tag, name]
        if tag in KINDS and depth > 1:
            nested.append(name)
            if len(nested) > MAX_LIBRARIES:
                raise ValueError(f"its libraries hold more than {MAX_LIBRARIES} others")
        if (tag, name) not in self._entries:
            raise ValueError(f"the archive lacks {_TAGS[tag] if tag < len(_TAGS) else 'library'} {name}")
        collection, state = _sole(orjson.loads(_unpack(*self._entries[tag, name])))

        def resolve(holder: State, key: str, target: int) -> None:
            def one(handle: str) -> State | None:
                return None if handle == NULL else self._state(target, handle, module, nested, depth + 1)

            if key in holder:
                holder[key] = (
                    [one(h) for h in holder[key]] if isinstance(holder[key], list) else one(holder[key])
                )

        for holder in (state, *state.get("bindings", ())):
            for key in _HANDLES.keys() & holder.keys():
                resolve(holder, key, _HANDLES[key])
        if tag not in KINDS:
            self._shared[tag, name] = state | ({"version": 2} if collection == "renderPasses2" else {})
            return self._shared[tag, name]
        for stage in own_stages(state):
            stage["module"] = module(str(stage["module"]))
        for holder in library_lists(state):
            resolve(holder, "libraries", tag)
        # Derivation is a hint about compile time, and changes no code.
        return {key: value for key, value in state.items() if not key.startswith("basePipeline")}
