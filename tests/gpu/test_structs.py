import ctypes
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import need

from shaderlab.gpu import registry, structs, vulkan


def test_every_struct_has_the_c_compilers_layout(tmp_path):
    header = Path(sys.prefix, "include/vulkan/vulkan_core.h")
    need(header.exists(), "libvulkan-headers")
    declared = set(re.findall(r"^} (Vk\w+);", header.read_text(), re.MULTILINE))
    names = sorted(name for name in declared if registry.is_struct(name) and name not in registry.ALIASES)
    assert len(names) > 400
    checks = ["#include <stddef.h>", f'#include "{header}"']
    for name in names:
        kind, last = structs.c_type(name), registry.struct(name).members[-1].name
        holds = f"sizeof({name}) == {ctypes.sizeof(kind)}"
        holds += f" && offsetof({name}, {last}) == {getattr(kind, last).offset}"
        checks.append(f'_Static_assert({holds}, "{name}");')
    (tmp_path / "layout.c").write_text("\n".join(checks))
    compiler = [need(shutil.which("cc"), "a C compiler"), "-fsyntax-only", f"-I{header.parents[1]}"]
    done = subprocess.run([*compiler, tmp_path / "layout.c"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("format", "field", "value"), [(0, "b32", True), (1, "i64", -5), (2, "u64", 2**64 - 1), (3, "f64", 0.25)]
)
def test_the_four_formats_of_a_statistic(format, field, value):
    statistic = structs.blank("VkPipelineExecutableStatisticKHR")[0]
    statistic.format = format
    setattr(statistic.value, field, value)
    statistic.name = b"Spills"
    found = vulkan.by_name([statistic, statistic])
    assert found == {"Spills": value, "Spills'": value} and type(found["Spills"]) is type(value)


def test_a_count_follows_its_array():
    builder = structs.Builder()
    info = builder.build(
        "VkSpecializationInfo", {"data": "AAAAAA==", "dataSize": 4096, "mapEntries": [{"size": 4}]}
    )
    assert (info.dataSize, info.mapEntryCount) == (4, 1)


def test_workers_import_neither_pandas_nor_numba():
    code = "import sys, shaderlab.gpu.worker\n"
    code += "print({'pandas', 'numba', 'numpy', 'vulkan_object'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
