"""Unpack Debian's Mesa into the user's cache, with a private apt that needs no root."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

from ..files import cache_dir, cores

NEWEST = "trixie-backports"
MANIFEST = "manifest.json"
DRIRC = "drirc.d"  # Mesa's settings for games and engines by name, which change their code
INTEL_SHIM = "libintel_noop_drm_shim.so"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_DRIVERS = ("mesa-vulkan-drivers", "mesa-drm-shim", "libgl1-mesa-dri")  # the last for its drirc file
_TOOLS = (
    *("g++", "meson", "ninja-build", "pkgconf", "bison", "flex", "xz-utils"),
    *("python3-mako", "python3-yaml", "python3-packaging", "libdrm-dev", "libexpat1-dev", "zlib1g-dev"),
)
_MESON = (
    *("-Dtools=intel,drm-shim", "-Dgallium-drivers=", "-Dvulkan-drivers=", "-Dplatforms=", "-Dopengl=false"),
    *("-Dglx=disabled", "-Dauto_features=disabled", "-Dzlib=enabled", "-Dexpat=enabled"),
    *("-Dbuildtype=plain", "--wrap-mode=nodownload"),
)
_DEBIAN_RELEASES = re.compile(r"bullseye|bookworm|trixie|forky|duke|sid|testing|(old|un)?stable")

# The machine's own settings still apply (proxies, credentials), but for its hooks and its exemptions.
_CLEARED = (
    *("APT::Update", "APT::Install", "APT::Architectures", "APT::Default-Release", "AptCli::Hooks"),
    *("DPkg::Pre-Invoke", "DPkg::Post-Invoke", "DPkg::Pre-Install-Pkgs"),
)
_APT_CONF = """
APT::Update::Error-Mode "any";
APT::Install-Recommends "false";
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowDowngradeToInsecureRepositories "false";
Acquire::AllowReleaseInfoChange "true";
Acquire::Languages "none";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";
Debug::NoLocking "true";
"""


class InstallError(RuntimeError):
    """The drivers could not be installed. The message says why."""


def home() -> Path:
    return cache_dir() / "drivers"


def install(suite: str | None = None, mirror: str | None = None, log: Callable[[str], Any] = print) -> Path:
    """Install the Mesa of a Debian suite beside any that is there, and return its folder."""
    suite = suite or NEWEST
    if not re.fullmatch(r"[a-z]+(-backports)?", suite):
        raise InstallError(f"{suite!r} is no Debian suite: try {NEWEST} or {NEWEST.split('-')[0]}")
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise InstallError(
            "Installing drivers needs Linux with apt. On another Linux, install Mesa's Vulkan drivers and "
            "DRM shims with the system's package manager, or build Mesa with -Dtools=drm-shim,intel and "
            "pass its folder as driver="
        )
    mirror = mirror or _mirror()
    if not re.fullmatch(r"[\w+]+:\S+", mirror):
        raise InstallError(f"{mirror!r} is no mirror: give the URL of the folder that holds dists/ and pool/")
    home().mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(home() / ".lock"):
        for left in home().glob(".work-*"):  # by a run that was killed
            shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=".work-", dir=home(), ignore_cleanup_errors=True) as work:
            Path(work).chmod(0o755)  # run by root, apt reads the keys as a user of its own
            # From a file: mirror, apt would leave the packages where they are.
            return _install(_Apt(suite, re.sub("^file:", "copy:", mirror), Path(work)), Path(work), log)


def _install(apt: "_Apt", work: Path, log: Callable[[str], Any]) -> Path:
    package = apt.version(_DRIVERS[0])
    folder = home() / f"mesa-{package.split(':')[-1]}"
    if not (folder / MANIFEST).exists():
        log(f"Downloading Mesa {package} from Debian {apt.suite}")
        staged = work / "mesa"
        staged.mkdir()
        debs = apt.download(_DRIVERS)
        libc = next(deb for deb in debs if deb.name.startswith("libc6_"))
        # Apart from the rest, because a machine with a newer C library keeps its own.
        _unpack([libc], work / "glibc").rename(staged / "glibc")
        _unpack([deb for deb in debs if deb != libc], work / "lib").rename(staged / "lib")
        (work / "lib/usr/share" / DRIRC).rename(staged / DRIRC)
        glibc = re.findall(r"\d+\.\d+", libc.name)[0]
        (staged / MANIFEST).write_text(json.dumps({"suite": apt.suite, "package": package, "glibc": glibc}))
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    if (folder / "lib/libvulkan_intel.so").exists() and not (folder / "lib" / INTEL_SHIM).exists():
        log("Building Intel's shim")
        try:
            _build_intel_shim(apt, work).rename(folder / "lib" / INTEL_SHIM)
        except (InstallError, OSError) as error:
            warnings.warn(f"Every driver but Intel's is installed. Its shim: {error}", stacklevel=3)
    log(f"Mesa {package} is in {folder}")
    return folder


def _run(*command: str | Path, **options: Any) -> str:
    options.setdefault("env", os.environ | {"LC_ALL": "C"})
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", **options)
    if done.returncode:
        last_lines = [line[:300] for line in (done.stdout + done.stderr).strip().splitlines()[-12:]]
        raise InstallError("\n".join([f"{Path(command[0]).name} failed:", *last_lines]))
    return done.stdout


def _mirror() -> str:
    """The Debian archive in the machine's apt settings. Its label is known only after `apt-get update`."""
    for selection in ("Label: Debian", "--no-release-info"):
        listed = _run(
            "apt-get", "indextargets", "--format=$(RELEASE) $(REPO_URI)", selection, "Component: main"
        )
        for release, _, uri in (line.partition(" ") for line in listed.splitlines()):
            if _DEBIAN_RELEASES.fullmatch(release):
                return uri
    raise InstallError("This machine's apt settings name no Debian mirror: give one with --mirror URL")


class _Apt:
    """apt on one suite, for a machine on which nothing is installed, trusting Debian's keys alone."""

    def __init__(self, suite: str, mirror: str, work: Path) -> None:
        self.suite, self.work = suite, work
        lists = home() / ".lists" / suite
        for folder in (lists / "partial", work / "archives/partial", work / "keys", work / "empty"):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._keyring(), work / "keys/debian.gpg")
        suites = dict.fromkeys([suite, suite.removesuffix("-backports")])
        sources = [f"{kind} {mirror} {name} main\n" for name in suites for kind in ("deb", "deb-src")]
        (work / "sources.list").write_text("".join(sources))
        (work / "apt.conf").write_text("".join(f"#clear {key};\n" for key in _CLEARED) + _APT_CONF)
        (work / "nothing").touch()
        paths = {
            "Etc::SourceList": work / "sources.list",
            "Etc::TrustedParts": work / "keys",
            "State::Lists": lists,
            "Cache": work,
            "Cache::archives": work / "archives",
            "Cache::pkgcache": work / "pkgcache.bin",
            "Log": work,
            **dict.fromkeys(["Etc::SourceParts", "Etc::PreferencesParts", "State"], work / "empty"),
            **dict.fromkeys(["Etc::Trusted", "Etc::Preferences", "State::status"], work / "nothing"),
        }
        self.options = [
            "-c",
            str(work / "apt.conf"),
            *(f"-oDir::{key}={path}" for key, path in paths.items()),
        ]
        _run("apt-get", *self.options, "update")
        self.options += ["-t", suite]

    def _keyring(self) -> Path:
        if KEYRING.exists():
            return KEYRING
        # Debian's derivatives package its keys, and sign that package with their own.
        _run("apt-get", "download", "debian-archive-keyring", cwd=self.work)
        _run("dpkg-deb", "-x", next(self.work.glob("debian-archive-keyring*.deb")), self.work / "keyring")
        return self.work / "keyring" / KEYRING.relative_to("/")

    def version(self, package: str) -> str:
        policy = _run("apt-cache", *self.options, "policy", package)
        found = re.search(r"Candidate: (\d\S*)", policy)
        if not found:
            raise InstallError(f"Debian {self.suite} has no {package} for this machine")
        return found[1]

    def download(self, packages: tuple[str, ...]) -> list[Path]:
        """The packages and all that they depend on."""
        for deb in self.work.glob("archives/*.deb"):
            deb.unlink()
        _run("apt-get", *self.options, "install", "--download-only", "--yes", *packages)
        return sorted(self.work.glob("archives/*.deb"))

    def source(self, package: str) -> Path:
        _run("apt-get", *self.options, "source", "--download-only", package, cwd=self.work)
        return next(self.work.glob("*.orig.tar.?z"))


def _unpack(debs: list[Path], root: Path) -> Path:
    """Unpack packages as if `root` were `/`, and return the folder of their libraries."""
    for deb in debs:
        _run("dpkg-deb", "-x", deb, root)
    for name in ("bin", "lib", "lib64"):  # Debian merges these into /usr, whatever a package says
        if (root / name).is_dir():
            shutil.copytree(root / name, root / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(root / name)
        (root / name).symlink_to(f"usr/{name}")
    for link in [path for path in (root / "usr").rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            merged = root / "usr" / str(target).removeprefix("/usr").lstrip("/")
            link.symlink_to(os.path.relpath(merged, link.parent))
    return next(root.glob("usr/lib/*-linux-gnu*"))


def _unpack_tools(debs: list[Path], root: Path) -> Path:
    """Tools may need a newer C library than the machine's, so each becomes a script that uses their own."""
    libraries = _unpack(debs, root)
    loader = next(libraries.glob("ld-linux*.so.?"))
    for program in [*root.glob("usr/bin/*"), *root.glob("usr/lib*/gcc/*/*/*")]:
        if program.is_symlink() or not program.is_file() or re.search(r"\.(so|o|a)\b", program.name):
            continue
        with program.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                continue
        real = program.rename(f"{program}.elf")
        start = shlex.join(map(str, [loader, "--library-path", libraries]))
        sysroot = shlex.quote(f"--sysroot={root}") if re.search(r"-g(cc|\+\+)-\d+$", program.name) else ""
        program.write_text(f'#!/bin/sh\nexec {start} --argv0 "$0" {shlex.quote(str(real))} {sysroot} "$@"\n')
        program.chmod(0o755)
    return libraries


def _build_intel_shim(apt: _Apt, work: Path) -> Path:
    """Debian packages every shim but Intel's. Build it with the suite's own compiler, also unpacked here."""
    root, source, build = work / "tools", work / "source", work / "build"
    libraries = _unpack_tools(apt.download(_TOOLS), root)
    env = {
        "PATH": f"{root}/usr/bin:/usr/bin:/bin",
        "HOME": str(work),
        "TMPDIR": str(work),
        "CC": "gcc",
        "CXX": "g++",
        "PKG_CONFIG": "pkgconf",
        "PYTHONPATH": f"{root}/usr/lib/python3/dist-packages",
    }
    source.mkdir()
    _run(
        "tar", "-xf", apt.source(_DRIVERS[0]), "--strip-components=1", "--no-same-owner", cwd=source, env=env
    )
    with tempfile.TemporaryDirectory() as folder:  # pkgconf cannot take a root with a space in its path
        link = Path(folder, "root")
        link.symlink_to(root)
        env["PKG_CONFIG_SYSROOT_DIR"] = str(link)
        env["PKG_CONFIG_LIBDIR"] = str(link / libraries.relative_to(root) / "pkgconfig")
        _run("python3", root / "usr/bin/meson", "setup", *_MESON, build, source, env=env)
        _run("ninja", f"-j{cores()}", f"src/intel/tools/{INTEL_SHIM}", cwd=build, env=env)
    return build / "src/intel/tools" / INTEL_SHIM
