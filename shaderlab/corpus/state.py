"""Pipeline state: the JSON form of `Vk*PipelineCreateInfo`, which reflection and captures share.

Members have their Vulkan names less the pointer prefix (`stages` for `pStages`), as Fossilize spells them.
Counts are implied, `pNext` is a list, bytes are base64, and a handle is the state that creates it.
"""

from typing import Any

State = dict[str, Any]

LIBRARY_BIT = 0x800
_FLAGS_2 = 1000470005  # VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO


def flags_holder(state: State) -> State:
    """The struct whose `flags` count: an extension struct overrides the pipeline's own."""
    return next((link for link in state.get("pNext", ()) if link["sType"] == _FLAGS_2), state)


def is_library(state: State) -> bool:
    return bool(flags_holder(state).get("flags", 0) & LIBRARY_BIT)


def own_stages(state: State) -> list[State]:
    return [state["stage"]] if "stage" in state else state.get("stages", [])


def library_lists(state: State) -> list[State]:
    return [
        holder for holder in (state.get("libraryInfo", {}), *state.get("pNext", ())) if "libraries" in holder
    ]


def with_libraries(state: State) -> list[State]:
    """A pipeline and every library linked into it."""
    libraries = [library for holder in library_lists(state) for library in holder["libraries"]]
    return [state, *(part for library in libraries for part in with_libraries(library))]


def all_stages(state: State) -> list[State]:
    return [stage for part in with_libraries(state) for stage in own_stages(part)]
