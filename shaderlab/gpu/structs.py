"""Pipeline state (see corpus/state.py) to C structs and back, driven by the registry's types."""

import base64
import ctypes
import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from . import registry

_C_TYPES: dict[str, Any] = {
    f"{u}int{8 << n}_t": getattr(ctypes, f"c_{u}int{8 << n}") for u in ("", "u") for n in range(4)
}
_C_TYPES |= {"float": ctypes.c_float, "double": ctypes.c_double, "size_t": ctypes.c_size_t}
_C_TYPES |= {"char": ctypes.c_char, "void": ctypes.c_uint8, "handle": ctypes.c_uint64}
# Where Fossilize's name is not the member's own less its pointer prefix.
_SPELLINGS = {"pDynamicStates": "dynamicState", "pVertexAttributeDescriptions": "attributes"}
_SPELLINGS |= {"pVertexBindingDescriptions": "bindings"}
# Types whose values depend on no extension as far as a compiler goes. The rest are checked.
_UNCHECKED = re.compile("Vk(ImageLayout|Access|PipelineStage|ShaderStage|ImageAspect|SampleCount).*")


class Unsupported(Exception):
    """State that this device, or our registry, lacks. The message names it."""


@cache
def c_type(name: str) -> Any:
    if not registry.is_struct(name):
        return _C_TYPES[registry.SCALARS.get(name, name)]
    fields = []
    for member in registry.struct(name).members:
        kind = ctypes.c_void_p if member.pointers else c_type(member.type)
        for length in reversed(member.shape):
            kind *= length
        fields.append((member.name, kind))
    return type(
        name, (ctypes.Union if registry.struct(name).union else ctypes.Structure,), {"_fields_": fields}
    )


def blank(name: str, count: int = 1) -> Any:
    """An array of zeroed structs, with their sType set."""
    array = (c_type(name) * count)()
    if registry.is_struct(name) and (s_type := registry.struct(name).s_type) is not None:
        for item in array:
            item.sType = s_type
    return array


def chain(head: Any, rest: list[Any]) -> Any:
    """Link structs through pNext. The caller keeps `rest` alive."""
    for before, after in zip([head, *rest], rest, strict=False):
        before.pNext = ctypes.addressof(after)
    return head


def read(value: Any) -> Any:
    """A struct that the driver filled, as plain data."""
    if isinstance(value, ctypes.Structure):
        members = registry.struct(type(value).__name__).members
        return {m.name: read(getattr(value, m.name)) for m in members if not m.pointers and m.name != "sType"}
    if isinstance(value, ctypes.Array):
        return [read(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@cache
def _members(name: str) -> dict[str, registry.Member]:
    """A struct's members, under each name that state may give them."""
    found: dict[str, registry.Member] = {}
    for member in registry.struct(name).members:
        bare = re.sub("^p+([A-Z])", lambda match: match[1].lower(), member.name)
        found |= dict.fromkeys([member.name, _SPELLINGS.get(member.name, bare)], member)
    return found


class Builder:
    """Makes structs, and owns the memory that they point to. No state is ever passed over."""

    def __init__(
        self,
        offered: Collection[str] | None = None,  # versions and extensions; None checks nothing
        create: Callable[[str, Any], int] | None = None,  # makes a handle of a type from its state
        check_format: Callable[[str, int], None] | None = None,  # given the struct that has it
    ) -> None:
        self.offered, self.create, self.check_format = offered, create, check_format
        self._memory: list[Any] = []

    def build(self, name: str, state: Any) -> Any:
        target = blank(name)[0]
        self._memory.append(target)
        self._fill(target, name, state)
        return target

    def _require(self, what: str, providers: list[str]) -> None:
        if self.offered is not None and not registry.provided(providers, self.offered):
            raise Unsupported(f"{' or '.join(providers)} (for {what})")

    def _fill(self, target: Any, name: str, state: Any) -> None:
        struct, members = registry.struct(name), _members(name)
        self._require(name, struct.providers)
        if struct.s_type is not None:
            target.sType = struct.s_type
        if isinstance(state, list):  # Fossilize writes a few structs as bare lists
            whole = "uint32" if struct.union else next((m.name for m in struct.members if m.pointers), None)
            state = (
                {whole: state} if whole else dict(zip((m.name for m in struct.members), state, strict=True))
            )
        for key, value in state.items():
            member = members.get(key)
            if member is None:
                raise Unsupported(f"{name}.{key}, which shaderlab does not know")
            if key == "pNext":
                chain(target, [self._extension(link) for link in value])
            elif key == "sType" or value is None:
                continue
            elif member.pointers:
                setattr(target, member.name, self._pointer(name, member, value))
            elif member.shape:
                getattr(target, member.name)[:] = value
            elif registry.is_struct(member.type):
                self._fill(getattr(target, member.name), member.type, value)
            else:
                setattr(target, member.name, self._scalar(name, member.type, value))
        for key, value in state.items():  # a count follows its array, so that the driver never reads past one
            member = members[key]
            if member.pointers and member.length in members and value:
                count = len(base64.b64decode(value) if member.type == "void" else value)
                setattr(target, member.length, count)

    def _extension(self, link: dict[str, Any]) -> Any:
        name = registry.BY_S_TYPE.get(link["sType"])
        if name is None:
            raise Unsupported(f"the struct of sType {link['sType']}, which shaderlab does not know")
        if name == "VkSamplerYcbcrConversionCreateInfo":  # Fossilize's stand-in for the conversion's handle
            return self.build("VkSamplerYcbcrConversionInfo", {"conversion": link})
        return self.build(name, link)

    def _pointer(self, owner: str, member: registry.Member, value: Any) -> int | None:
        if member.type == "char":
            if member.pointers == 2:
                items = [self._pointer(owner, member._replace(pointers=1), text) for text in value]
                array: Any = (ctypes.c_void_p * len(items))(*items)
            else:
                array = ctypes.create_string_buffer(value.encode())
        elif member.type == "void" or isinstance(value, bytes):
            array = ctypes.create_string_buffer(
                value if isinstance(value, bytes) else base64.b64decode(value)
            )
        else:
            items = value if member.length else [value]
            if not items:
                return None
            array = (c_type(member.type) * len(items))()
            for n, item in enumerate(items):
                if registry.is_struct(member.type):
                    self._fill(array[n], member.type, item)
                elif item is not None:
                    array[n] = self._scalar(owner, member.type, item)
        self._memory.append(array)
        return ctypes.addressof(array)

    def _scalar(self, owner: str, type: str, value: Any) -> Any:
        if self.create and registry.SCALARS.get(type) == "handle":
            return self.create(type, value)
        if (
            value
            and self.offered is not None
            and (known := registry.values(type))
            and not _UNCHECKED.match(type)
        ):
            is_enum = registry.SCALARS[type] == "int32_t"
            for part in [value] if is_enum else [1 << n for n in range(value.bit_length()) if value >> n & 1]:
                if part not in known:
                    raise Unsupported(f"{type} {part}, which shaderlab does not know")
                self._require(*known[part])
            if type == "VkFormat" and self.check_format:
                self.check_format(owner, value)
        return value
