"""The installer against a small signed Debian archive in a folder, through the real apt."""

import hashlib
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import pytest
from oracles import need, run

from shaderlab.gpu import drivers, install

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="the installer needs apt")
LIB = "usr/lib/x86_64-linux-gnu"
PACKAGES = {
    "libc6": ("2.41-12", "", ["lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"]),
    "libgl1-mesa-dri": ("26.1.6-1", "libc6", ["usr/share/drirc.d/00-mesa-defaults.conf"]),
    "mesa-drm-shim": ("26.1.6-1", "libc6", [f"{LIB}/libamdgpu_noop_drm_shim.so"]),
    "mesa-vulkan-drivers": ("26.1.6-1", "libc6", [f"{LIB}/libvulkan_radeon.so", f"{LIB}/libvulkan_intel.so"]),
}


def digest(path, name):
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.stat().st_size} {name}"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian")
    machine = run("dpkg", "--print-architecture").stdout.decode().strip()
    stanzas = []
    for name, (version, depends, files) in PACKAGES.items():
        control = f"Package: {name}\nVersion: {version}\nArchitecture: {machine}\nMaintainer: shaderlab\n"
        control += f"Depends: {depends}\nDescription: a test\n"
        for file, text in {"DEBIAN/control": control, **dict.fromkeys(files, "Mesa 26.1.6 navi21\0")}.items():
            (root / name / file).parent.mkdir(parents=True, exist_ok=True)
            (root / name / file).write_text(text)
        (root / name / "DEBIAN").chmod(0o755)
        run("dpkg-deb", "-Znone", "--build", root / name, root / f"{name}.deb")
        checksum, size, file = digest(root / f"{name}.deb", f"{name}.deb").split()
        stanzas.append(f"{control}Filename: {file}\nSize: {size}\nSHA256: {checksum}\n")
    suite = root / "dists/trixie"
    release = f"Codename: trixie\nDate: {formatdate(0, usegmt=True)}\nComponents: main\nSHA256:\n"
    for name, text in {
        f"main/binary-{machine}/Packages": "\n".join(stanzas),
        "main/source/Sources": "",
    }.items():
        (suite / name).parent.mkdir(parents=True)
        (suite / name).write_text(text)
        release += f" {digest(suite / name, name)}\n"
    (suite / "Release").write_text(release)
    keys = tmp_path_factory.mktemp("gpg")
    gpg = ("gpg", "--homedir", keys, "--batch", "--passphrase", "")
    for key in ("archive", "stranger"):
        run(*gpg, "--quick-generate-key", key, "ed25519")
        run(*gpg, "--output", root / f"{key}.gpg", "--export", f"={key}")
    run(*gpg, "--local-user", "=archive", "--output", suite / "InRelease", "--clearsign", suite / "Release")
    subprocess.run([need(shutil.which("gpgconf"), "gpgconf"), "--homedir", keys, "--kill", "gpg-agent"])
    return root


@pytest.fixture
def mirror(archive, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # so that apt, when run by root, switches to its own user
        monkeypatch.setenv("SHADERLAB_CACHE", f"{folder}/my cache")
        monkeypatch.setattr(install, "KEYRING", archive / "archive.gpg")
        copy = shutil.copytree(archive, Path(folder, "mirror"))
        copy.chmod(0o755)
        yield copy


def test_two_at_once_install_once_and_survive_a_failed_intel_build(mirror):
    (install.home() / ".work-killed").mkdir(parents=True)
    log = []
    with pytest.warns(UserWarning, match="but Intel's"), ThreadPoolExecutor(2) as threads:
        folders = set(threads.map(lambda _: install.install("trixie", mirror.as_uri(), log.append), range(2)))
    assert sum(line.startswith("Downloading") for line in log) == 1
    assert drivers.installed() == [("26.1.6", "trixie", folders.pop(), ("RADV",), "2.41")]
    assert drivers.launch("gfx1030").env["AMDGPU_GPU_ID"] == "navi21"
    assert not list(install.home().glob(".work*"))


@pytest.mark.parametrize("fault", ["unsigned", "another key", "changed package"])
def test_what_debian_did_not_sign_is_refused(mirror, monkeypatch, fault):
    if fault == "unsigned":
        (mirror / "dists/trixie/InRelease").unlink()
    elif fault == "another key":
        monkeypatch.setattr(install, "KEYRING", mirror / "stranger.gpg")
    else:
        deb = mirror / "mesa-drm-shim.deb"
        deb.write_bytes(deb.read_bytes().replace(b"navi21", b"navi22"))
    with pytest.raises(install.InstallError, match=r"not signed|Hash Sum mismatch"):
        install.install("trixie", mirror.as_uri())
    assert drivers.installed() == []


def test_an_interruption_leaves_nothing_half_installed(mirror, monkeypatch):
    def interrupt(debs, root):
        if root.name == "lib":
            raise KeyboardInterrupt
        return unpack(debs, root)

    unpack = install._unpack
    monkeypatch.setattr(install, "_unpack", interrupt)
    with pytest.raises(KeyboardInterrupt):
        install.install("trixie", mirror.as_uri())
    assert {path.name for path in install.home().iterdir()} <= {".lists", ".lock"}


def test_bad_options_and_no_apt(mirror, monkeypatch):
    with pytest.raises(install.InstallError, match="no Debian suite: try trixie-backports"):
        install.install("../25")
    with pytest.raises(install.InstallError, match="is no mirror"):
        install.install("trixie", f"[trusted=yes] {mirror.as_uri()}")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(install.InstallError, match="system's package manager"):
        install.install()


def test_the_mirror_comes_from_the_machines_apt(tmp_path, monkeypatch):
    sources = tmp_path / "sources.list"
    settings = {"Etc::SourceList": sources, "Etc::SourceParts": tmp_path / "none", "State::Lists": tmp_path}
    (tmp_path / "apt.conf").write_text("".join(f'Dir::{key} "{value}";\n' for key, value in settings.items()))
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    sources.write_text("deb file:/srv/ubuntu noble main\n")
    with pytest.raises(install.InstallError, match="--mirror"):
        install._mirror()
    sources.write_text("deb file:/srv/security bookworm-security main\ndeb file:/srv/debian bookworm main\n")
    assert install._mirror() == "file:/srv/debian/"
