import json
import sys

import pytest
from oracles import need

from shaderlab.gpu import device, drivers
from shaderlab.gpu.target import catalogue

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Mesa's drivers need Linux")
RADV, SHIM = "libvulkan_radeon.so", "libamdgpu_noop_drm_shim.so"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """No Mesa at all, glibc 2.36, and a function that installs a pretended one."""
    monkeypatch.setenv("SHADERLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setattr(drivers, "_SYSTEM", tmp_path / "usr")
    monkeypatch.setattr(drivers.platform, "libc_ver", lambda: ("glibc", "2.36"))

    def install(version, chips, glibc="2.41"):
        folder = drivers.home() / f"mesa-{version}-1"
        write(folder / "lib" / RADV, f"Mesa {version}-1\0")
        write(folder / "lib" / SHIM, "".join(f"{chip}\0" for chip in chips.split()))
        write(folder / "glibc/ld-linux-x86-64.so.2", "")
        manifest = {"suite": f"suite{version[:2]}", "package": f"{version}-1", "glibc": glibc}
        write(folder / "manifest.json", json.dumps(manifest))
        return folder

    return install


def test_the_newest_mesa_that_offers_the_chip_is_chosen(machine):
    machine("25.0.7", "navi21 gfx1150")
    machine("26.2.0", "navi21")
    machine("26.10.0", "navi21 navi33 strix1")
    assert [mesa.version for mesa in drivers.installed()] == ["26.10.0", "26.2.0", "25.0.7"]
    for target, driver, version, variable, value in [
        ("gfx1030", None, "26.10.0", "AMDGPU_GPU_ID", "navi21"),
        ("gfx1030", "25", "25.0.7", "AMDGPU_GPU_ID", "navi21"),
        ("gfx1030", "26.2", "26.2.0", "AMDGPU_GPU_ID", "navi21"),
        ("gfx1150", None, "26.10.0", "AMDGPU_GPU_ID", "strix1"),
        ("gfx1150", "25.0.7", "25.0.7", "AMDGPU_GPU_ID", "gfx1150"),
        ("gfx1102", "suite25", "25.0.7", "RADV_FORCE_FAMILY", "navi33"),
        ("gfx1011", None, "25.0.7", "RADV_FORCE_FAMILY", "navi12"),
    ]:
        launch = drivers.launch(target, driver)
        assert launch.env.pop("DRIRC_CONFIGDIR").endswith(f"mesa-{launch.version}-1/drirc.d")
        assert (launch.version, launch.env) == (
            version,
            {variable: value, "MESA_SHADER_CACHE_DISABLE": "true"},
        )
        assert ("--preload" in launch.command) == (variable == "AMDGPU_GPU_ID") == (len(launch.files) == 2)


@pytest.mark.parametrize(
    ("target", "driver", "message"),
    [
        ("gfx908", None, "code objects"),
        ("gfx942", None, "code objects"),
        ("gfx1151", None, "No Mesa driver"),
        ("H100", None, "real GPU"),
        ("gfx1010:xnack+", None, "ask for gfx1010"),
        ("gfx1011", None, "--suite trixie"),
        ("gfx1102", None, "Mesa 26.1.6 does not offer gfx1102"),
        ("dg2", None, "shaderlab drivers install"),
        ("gfx1030", "2", "one of system, 26.1.6"),
        ("gfx1030", "", "There is no driver"),
        ("gfx1030", "system", f"{RADV} is not in"),
    ],
)
def test_refusals_say_what_to_do(machine, target, driver, message):
    machine("26.1.6", "navi21 navi10")
    with pytest.raises(drivers.Unavailable, match=message):
        drivers.launch(target, driver)


def test_other_systems_are_refused(machine, monkeypatch):
    monkeypatch.setattr(drivers.sys, "platform", "darwin")
    with pytest.raises(drivers.Unavailable, match="need Linux"):
        drivers.launch("gfx1030")


def test_a_newer_c_library_on_the_machine_is_kept(machine):
    folder = machine("26.1.6", "navi21", glibc="2.31")
    launch = drivers.launch("gfx1030")
    assert launch.command == ()
    assert launch.env["LD_LIBRARY_PATH"] == str(folder / "lib")
    assert launch.env["LD_PRELOAD"] == str(folder / "lib" / SHIM)


def test_the_systems_mesa_borrows_a_shim_and_keeps_its_libraries(machine, tmp_path):
    write(tmp_path / "usr/lib64" / RADV, "Mesa 26.3.0")
    with pytest.raises(drivers.Unavailable, match=SHIM):
        drivers.launch("gfx1030")
    folder = machine("26.1.6", "navi21", glibc="2.31")
    launch = drivers.launch("gfx1030", "system")
    assert (launch.version, launch.env["LD_PRELOAD"]) == ("26.3.0", str(folder / "lib" / SHIM))
    assert "LD_LIBRARY_PATH" not in launch.env


def test_a_build_is_found_by_folder_manifest_or_library(machine, tmp_path):
    machine("26.1.6", "navi21")
    build = tmp_path / "my build"
    library = write(build / "src/amd/vulkan" / RADV, "Mesa 26.2.0-devel")
    shim = write(build / "src/amd/drm-shim" / SHIM, "navi21\0")
    icd = write(library.with_name("icd.json"), json.dumps({"ICD": {"library_path": f"./{RADV}"}}))
    for driver in (build, str(build), icd, library):
        launch = drivers.launch("gfx1030", driver)
        assert (launch.files, launch.version) == ((str(library), str(shim)), "26.2.0")
        assert launch.env["LD_PRELOAD"] == SHIM
        assert str(shim.parent) in launch.env["LD_LIBRARY_PATH"].split(":")
    with pytest.raises(drivers.Unavailable, match="is not ANV"):
        drivers.launch("dg2", icd)
    with pytest.raises(drivers.Unavailable, match="no Vulkan ICD manifest"):
        drivers.launch("gfx1030", write(icd, "[]"))


def test_every_available_target_is_the_chip_that_was_asked_for(monkeypatch):
    need(drivers.installed(), "Mesa (shaderlab drivers install)")
    monkeypatch.setenv("RADV_FORCE_FAMILY", "tahiti")  # left over in the user's shell
    monkeypatch.setenv("INTEL_STUB_GPU_DEVICE_ID", "0x1912")
    vendors = []
    for target in catalogue():
        try:
            launch = drivers.launch(target)
        except drivers.Unavailable:
            continue
        found = device.compiler(target)
        assert (found.driver, found.version) == (launch.driver, launch.version)
        if target.vendor != "NVIDIA":  # NVK takes its name from the kernel, and the shim gives none
            own = target.entry.forced or target.entry.shim.replace("default", target.chip).split()[0]
            assert own.upper() in found.device.properties["deviceName"].upper()
        vendors.append(target.vendor)
    assert len(vendors) >= 30
    assert set(vendors) == {"AMD", "Apple", "Intel", "NVIDIA", "Qualcomm"}
