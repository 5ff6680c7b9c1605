"""The command line. It imports the library only once it has a command to run, so that --help is quick."""

import argparse
import json
import os
import shlex
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shaderlab as sl

if TYPE_CHECKING:
    import pandas as pd

Options = argparse.Namespace
FINDINGS, ERROR = 1, 2  # exit statuses


def _show(table: "pd.DataFrame") -> None:
    """Print a table. Control characters in users' text never reach the terminal."""
    cells = table.astype(object).where(table.notna(), "")
    cells = cells.map(lambda cell: f"{cell:,.1f}" if isinstance(cell, float) else str(cell))
    cells = cells.replace(r"[\x00-\x1f\x7f-\x9f]", "?", regex=True)
    rows = [list(table.columns), *cells.to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
    for row in rows:
        parts = zip(row, widths, numeric, strict=True)
        print("  ".join(cell.rjust(n) if right else cell.ljust(n) for cell, n, right in parts).rstrip())


def _corpus(options: Options) -> "sl.Corpus":
    if not options.paths:
        return sl.sample_corpus()
    corpus = sl.load(options.paths, includes=options.include, defines=options.define)
    for path, error in corpus.errors.head(10).to_numpy():
        warnings.warn(f"{path!r} was skipped: {error}", stacklevel=1)
    if len(corpus.errors) > 10:
        warnings.warn(f"{len(corpus.errors) - 10:,} more inputs were skipped", stacklevel=1)
    return corpus


def _specialization(text: str) -> tuple[str, int | str, list[Any]]:
    try:
        left, _, values = text.rpartition("=")
        pattern, _, key = left.rpartition(":")
        numbers = json.loads(f"[{values.lower()}]")
        if key and numbers:
            return pattern or "*", int(key) if key.isdecimal() else key, numbers
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not [MODULES:]CONSTANT=VALUE[,VALUE...]")


def _compile(corpus: "sl.Corpus", options: Options) -> "pd.DataFrame":
    specialize: dict[str, dict[int | str, Any]] = {}
    for pattern, key, values in options.specialize:
        specialize.setdefault(pattern, {})[key] = values
    targets = [name for text in options.targets for name in text.split(",") if name.strip()] or None
    names = ("driver", "robust", "run", "validate", "timeout", "workers", "cache")
    settings = {name: getattr(options, name) for name in names}
    return sl.pipeline_stats(corpus, targets, specialize, progress=sys.stderr.isatty(), **settings)


def report(options: Options) -> None:
    """run the notebooks on a corpus, and write one HTML page"""
    from .gpu.drivers import Unavailable

    corpus, note, before = _corpus(options), None, sl.read_stats(options.before) if options.before else None
    try:
        stats = sl.read_stats(options.stats) if options.stats else _compile(corpus, options)
    except Unavailable as error:
        if options.targets or options.driver:
            raise
        stats = None if options.paths else sl.sample_stats()
        instead = "there are no statistics" if stats is None else "the statistics are the recorded ones"
        note = f"No driver can run here, so {instead}. {error}"
        warnings.warn(note, stacklevel=1)
    command = shlex.join(["shaderlab", *options.arguments])
    sl.write_report(
        corpus if options.paths else None, stats, options.output, before=before, command=command, note=note
    )
    print(f"Wrote {options.output}")


def stats(options: Options) -> None:
    """compile a corpus, print its averages, and save the table"""
    if options.output and Path(options.output).suffix.lower() not in (".parquet", ".csv"):
        raise ValueError(f"{options.output}: the name must end in .parquet or .csv")
    table = _compile(_corpus(options), options)
    if options.output:
        sl.write_stats(table, options.output)
    if options.yuzu:
        print(sl.average_report(table), end="")
        return
    metrics = ["instructions", "code_size", "registers", "spills", "scratch_size"]
    _show(
        sl.averages(table)[
            ["target", "driver", "driver_version", "pipelines", "left_out", "missing", *metrics]
        ]
    )
    totals = sl.pipeline_totals(table)
    trouble = totals[totals.status != "ok"].groupby(["status", "error"], dropna=False).size()
    if len(trouble):
        print("\nNot compiled, over all targets:")
        _show(trouble.nlargest(10).rename("pipelines").reset_index()[["pipelines", "status", "error"]])


def compare(options: Options) -> int:
    """compare two statistics files"""
    before, after = (sl.read_stats(path, target=options.target) for path in (options.before, options.after))
    found = sl.compare(before, after, options.on, same_loops=options.same_loops)
    failures = found.failures(options.fail_on)
    print(found.to_markdown() if options.markdown else found)
    for failure in failures:
        print(f"FAILED {failure}", file=sys.stderr)
    return FINDINGS if failures else 0


def fix(options: Options) -> int:
    """add missing capabilities and correct alignments in SPIR-V files"""
    changes = sl.fix(*options.paths, output=options.output, in_place=options.in_place, trim=options.trim)
    _show(changes) if len(changes) else print("No module needed a change.")
    return ERROR if (changes.action == "error").any() else 0


def targets(options: Options) -> None:
    """list the GPUs that can be compiled for here"""
    table = sl.targets(options.driver)
    if options.all:
        _show(table)
    elif table.available.any():
        _show(table[table.available].drop(columns=["vendor", "available", "reason"]))
    else:
        print(f"No target is available. {table.set_index('target').reason['gfx1100']}")


def drivers(options: Options) -> None:
    """install Mesa's drivers in the user's cache, or list those that are there"""
    from .gpu.drivers import installed
    from .gpu.install import install

    if options.action == "install":
        install(options.suite, options.mirror)
        return
    lines = [f"Mesa {m.version} ({m.suite}): {', '.join(m.drivers)} in {m.folder}" for m in installed()]
    print("\n".join(lines) or "No drivers are installed: run `shaderlab drivers install`.")


def cache(options: Options) -> None:
    """show, bound or clear the cache of compiled results"""
    limit = None if options.limit is None else int(options.limit * 2**20)
    info = sl.result_cache(limit=limit, clear=options.clear)
    size = f"{info['size'] / 2**20:,.1f} of {info['limit'] / 2**20:,.0f} MiB"
    print(f"{info['entries']:,} entries, {size}, in {info['path']}")


def init(options: Options) -> None:
    """copy the notebooks into a folder, and overwrite nothing"""
    from .files import bundled

    Path(options.folder).mkdir(parents=True, exist_ok=True)
    for notebook in sorted(bundled("notebooks").glob("*.ipynb")):
        path = Path(options.folder, notebook.name)
        try:
            with path.open("xb") as file:
                file.write(notebook.read_bytes())
            print(f"Wrote {path}")
        except FileExistsError:
            print(f"Kept your {path}")


def _compile_options(add: Callable[..., Any]) -> None:
    many: dict[str, Any] = {"action": "append", "default": []}
    add("paths", nargs="*", metavar="PATH", help="files, folders or globs (default: the sample corpus)")
    add("-I", "--include", **many, metavar="DIR", help="where sources find their includes")
    add("-D", "--define", **many, metavar="NAME[=VALUE]", help="a macro for sources")
    add("-t", "--targets", **many, metavar="A,B", help="default: one of each architecture")
    add("-s", "--specialize", **many, type=_specialization, metavar="[MODULES:]CONSTANT=VALUE[,VALUE...]")
    add("--driver", help="'system', an installed version such as 25, or the path of a Mesa build")
    add(
        "--robust",
        action=argparse.BooleanOptionalAction,
        help="robustBufferAccess (default: off, or as captured)",
    )
    add("--run", metavar="LABEL", help="the table's run column (default: the time)")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one pipeline (default: 60)")
    add("-j", "--workers", type=int, metavar="N", help="default: one for each core")
    add("--no-validate", dest="validate", action="store_false", help="skip spirv-val")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor keep results")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shaderlab", description="Real compiler statistics for shaders, with no GPU."
    )
    parser.add_argument("--version", action="version", version=f"shaderlab {sl.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable[[Options], int | None]) -> Callable[..., Any]:
        own = commands.add_parser(function.__name__, help=function.__doc__, description=function.__doc__)
        own.set_defaults(function=function)
        return own.add_argument

    _compile_options(add := command(report))
    add("-o", "--output", default="report.html", metavar="FILE", help="default: report.html")
    add("--stats", metavar="FILE", help="use these statistics, and compile nothing")
    add("--before", metavar="FILE", help="earlier statistics to compare with")

    _compile_options(add := command(stats))
    add("-o", "--output", metavar="FILE", help="a .parquet or .csv file for the whole table")
    add("--yuzu", action="store_true", help="print the averages as yuzu logs them")

    add = command(compare)
    add("before")
    add("after")
    add("--on", choices=["pipeline", "pipeline_hash"], default="pipeline", help="how to match pipelines")
    add("--target", help="the chip, for files that do not say")
    add("--same-loops", action="store_true", help="leave out shaders whose loop count changed")
    add("--markdown", action="store_true", help="print text for a merge request")
    add(
        "--fail-on",
        action="append",
        default=[],
        metavar="RULE",
        help="exit 1 past 'instructions>1%%', 'spills>0', 'lost>0'",
    )

    add = command(fix)
    add("paths", nargs="+", metavar="PATH")
    add("-o", "--output", metavar="DIR", help="default: fixed")
    add("--in-place", action="store_true", help="replace the files that change")
    add("--trim", action="store_true", help="also remove unneeded capabilities and extensions")

    add = command(targets)
    add("--all", action="store_true", help="also those that cannot, with the reason")
    add("--driver", help="as for stats")

    add = command(drivers)
    add("action", nargs="?", choices=["list", "install"], default="list")
    add("--suite", help="a Debian suite, for an older Mesa beside the newest")
    add("--mirror", metavar="URL", help="a Debian mirror (default: the one in apt's settings)")

    add = command(cache)
    add("--limit", type=float, metavar="MIB", help="keep it under this size from now on")
    add("--clear", action="store_true")

    command(init)("folder")
    return parser


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser().parse_args(arguments, Options(arguments=arguments))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"shaderlab: {message}", file=sys.stderr)
        try:
            status = options.function(options) or 0
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (OSError, ValueError, RuntimeError) as error:
            print(f"shaderlab: error: {error}", file=sys.stderr)
            return ERROR
        except KeyboardInterrupt:
            return 130
    return status
