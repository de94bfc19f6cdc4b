#!/usr/bin/env python3
"""Races programs in OpenSHMEM against the same programs in MPI, and plots the ratios.

stencil     Jacobi sweeps; the size is the edge of a process's tile
transpose   of a distributed matrix; the size is its order
sort        a bucket sort; the size is a process's keys
operations  single calls; the size is in bytes
extensions  the collectives of shmemx.h; the size is a block's bytes
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).with_name("race")
PROGRAMS = ("stencil", "transpose", "sort", "operations", "extensions")
TIME_LIMIT = "300"
# Each runtime reads its own settings: Twill, UCX, Open MPI and MPICH.
PATHS: dict[str, dict[str, str]] = {
    "default": {},
    "tcp": {
        "SHMEM_DISABLE_SHM": "1",
        "SHMEM_OFI_DOMAIN": "lo",
        "UCX_TLS": "tcp,self",
        "UCX_NET_DEVICES": "lo",
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_osc": "^sm",
        "MPIR_CVAR_NOLOCAL": "1",
    },
}


class Runtime(NamedTuple):
    api: str
    compiler: str
    launcher: str


class Case(NamedTuple):
    name: str
    size: int


@dataclass
class Row:
    path: str
    case: Case
    seconds: float
    mpi_seconds: float
    mpi: int
    ratios: list[float]  # The quartiles of MPI's time over OpenSHMEM's.


def run(command: list[str], settings: dict[str, str], text: str = "") -> str:
    result = subprocess.run(
        ["timeout", "--foreground", TIME_LIMIT, *command],
        env={**os.environ, **settings},
        input=text,
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        sys.exit(
            f"{result.stderr}race.py: {shlex.join(command)} ended with status {result.returncode}"
        )
    return result.stdout


def build(runtime: Runtime, program: str, binary: Path, pes: int) -> list[str]:
    """Returns the command that runs it."""
    source = SOURCES / f"{program}_{runtime.api}.c"
    run([*shlex.split(runtime.compiler), "-O3", str(source), "-o", str(binary)], {})
    return [*shlex.split(runtime.launcher), "-np", str(pes), str(binary)]


def race(commands: list[list[str]], path: str, rounds: int) -> list[Row]:
    """The first command is OpenSHMEM's. Launches take turns, so that all meet the same machine."""
    times: dict[Case, list[list[float]]] = defaultdict(lambda: [[] for _ in commands])
    for _ in range(rounds):
        for place, command in enumerate(commands):
            for line in run(command, PATHS[path]).splitlines():
                if line.startswith("figure "):
                    name, size, seconds = line.split()[1:]
                    times[Case(name, int(size))][place].append(float(seconds))
    rows = []
    for case, (ours, *rivals) in times.items():
        best = min(rivals, key=statistics.median)
        ratios = [theirs / mine for theirs, mine in zip(best, ours, strict=True)]
        quartiles = statistics.quantiles(ratios, method="inclusive")
        medians = statistics.median(ours), statistics.median(best)
        rows.append(Row(path, case, *medians, rivals.index(best) + 1, quartiles))
    return rows


def show(row: Row) -> None:
    low, median, high = row.ratios
    print(
        f"{row.path:9}{row.case.name:23}{row.case.size:8}{1e6 * row.seconds:14.3f}"
        f"{1e6 * row.mpi_seconds:12.3f}{row.mpi:5}{median:14.2f}{low:9.2f} to {high:.2f}",
        flush=True,
    )


def plot(rows: list[Row]) -> str:
    """Returns SVG."""
    cases = list(dict.fromkeys(row.case for row in rows))
    paths = list(dict.fromkeys(row.path for row in rows))
    labels = ", ".join(f"'{name} {size}' {place}" for place, (name, size) in enumerate(cases))
    script = [
        f"set terminal svg noenhanced size 720,{120 + 28 * len(cases)} background 'white'",
        "set xlabel 'Times faster than MPI: median and quartiles'",
        "set logscale x 2; set grid; set key above; set offsets graph 0.05, graph 0.05",
        f"set yrange [{len(cases) - 0.5}:-0.5]; set ytics ({labels})",
        "set arrow from 1, graph 0 to 1, graph 1 nohead",
        "plot " + ", ".join(f"'-' with xerrorbars pointtype 7 title '{path}'" for path in paths),
    ]
    for index, path in enumerate(paths):
        for row in rows:
            if row.path == path:
                low, median, high = row.ratios
                shift = (index - (len(paths) - 1) / 2) / 4
                script.append(f"{median} {cases.index(row.case) + shift} {low} {high}")
        script.append("e")
    return run(["gnuplot"], {}, "\n".join(script) + "\n")


def at_least_2(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least 2")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help="all, if none is named")
    parser.add_argument("--oshcc", default="oshcc", help="the compiler, with its options")
    parser.add_argument("--oshrun", default="oshrun", help="the launcher, with its options")
    parser.add_argument(
        "--mpi",
        nargs=2,
        action="append",
        metavar=("MPICC", "MPIRUN"),
        help="an MPI, each part with its options (mpicc mpirun). Of several, the fastest counts",
    )
    parser.add_argument("--path", choices=PATHS, action="append", help="both, if none is named")
    parser.add_argument("--pes", type=at_least_2, default=2, help="processes (%(default)s)")
    parser.add_argument("--rounds", type=at_least_2, default=9, help="launches (%(default)s)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="writes SVG, with gnuplot")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in PROGRAMS:
            parser.error(f"there is no program '{name}'. Choose from {', '.join(PROGRAMS)}")
    if arguments.plot and not shutil.which("gnuplot"):
        parser.error("--plot needs gnuplot, which is not on PATH")
    if arguments.plot and (arguments.plot.is_dir() or not arguments.plot.parent.is_dir()):
        parser.error(f"--plot: '{arguments.plot}' is a folder, or its folder does not exist")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    runtimes = [Runtime("shmem", arguments.oshcc, arguments.oshrun)]
    runtimes += [Runtime("mpi", *each) for each in arguments.mpi or [("mpicc", "mpirun")]]
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            program: [
                build(runtime, program, Path(folder, f"{program}{place}"), arguments.pes)
                for place, runtime in enumerate(runtimes)
            ]
            for program in arguments.names or PROGRAMS
        }
        print(
            f"{'path':9}{'case':23}{'size':>8}{'OpenSHMEM us':>14}{'MPI us':>12}{'MPI':>5}"
            f"{'times faster':>14}{'quartiles':>17}"
        )
        for path in dict.fromkeys(arguments.path or PATHS):
            for each in commands.values():
                for row in race(each, path, arguments.rounds):
                    show(row)
                    rows.append(row)
    if arguments.plot:
        arguments.plot.write_text(plot(rows))


if __name__ == "__main__":
    main()
