"""Measures offload against its peers, and says which targets are met.

A row is named in full (F1-files) or by its group (files). The exit status is 1 if a result is
wrong; a target that is not met is only reported.
"""

import argparse
import importlib.metadata
import os
import platform
import sys
import tempfile
from pathlib import Path

from liboffload import COMMAND

from .blas import BLAS_PEERS
from .measure import FULL_SHAPE, Settings, Verdict
from .peers import PEERS
from .plot import draw
from .rows import all_rows
from .workloads import WrongResult

ALL_PEERS = (*PEERS, "onnxruntime", "h5py", "dask", *BLAS_PEERS)


def parse_shape(text: str) -> tuple[int, int]:
    rows, columns = map(int, text.split("x"))
    return rows, columns


def parse_arguments() -> argparse.Namespace:
    rows = all_rows()
    listing = "\n".join(f"  {row.name:19}{row.group:11}{row.title}" for row in rows)
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog=f"rows and groups:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument(
        "--peers", default=",".join(ALL_PEERS), help="default: %(default)s; or none"
    )
    parser.add_argument("--samples", type=int, default=11, help="default: %(default)s")
    parser.add_argument(
        "--shape",
        type=parse_shape,
        default=FULL_SHAPE,
        metavar="ROWSxCOLUMNS",
        help="of the large inputs; the targets are for {}x{}".format(*FULL_SHAPE),
    )
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="also draw the ratios")
    arguments = parser.parse_intermixed_args()
    arguments.peers = [] if arguments.peers == "none" else arguments.peers.split(",")
    unknown = set(arguments.names) - {name for row in rows for name in (row.name, row.group)}
    unknown |= set(arguments.peers) - set(ALL_PEERS)
    if unknown:
        parser.error(f"no such row or peer: {', '.join(sorted(unknown))}; see --help")
    if arguments.samples < 1:
        parser.error("--samples must be at least 1")
    wanted = set(arguments.names)
    arguments.rows = [row for row in rows if not wanted or wanted & {row.name, row.group}]
    return arguments


def processor_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def with_version(peer: str) -> str:
    return peer if peer in BLAS_PEERS else f"{peer} {importlib.metadata.version(peer)}"


def main() -> int:
    arguments = parse_arguments()
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{processor_name()}, {cores} cores, load average {load:.1f}")
    print("peers:", ", ".join(map(with_version, arguments.peers)))
    print("medians of {} samples; large inputs {} x {}".format(arguments.samples, *arguments.shape))

    verdicts: list[tuple[str, Verdict]] = []
    for row in arguments.rows:
        print(f"\n{row.name}: {row.title}", flush=True)
        # Beside the build, since /tmp is often held in memory.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=COMMAND.parent) as folder:
            settings = Settings(arguments.peers, arguments.samples, arguments.shape, Path(folder))
            try:
                found = row.run(settings)
            except WrongResult as error:
                print(f"{row.name}: {error}", file=sys.stderr)
                return 1
        for verdict in found:
            print(f"  {verdict}", flush=True)
            verdicts.append((row.name, verdict))

    print("\nSummary")
    for name, verdict in verdicts:
        print(f"  {name:19}{verdict}")
    if arguments.shape != FULL_SHAPE or set(arguments.peers) != set(ALL_PEERS):
        print("  The targets are for the default shape and all peers, which this run did not use.")
    if arguments.plot:
        arguments.plot.write_text(draw(verdicts, f"{cores} cores of {processor_name()}"))
    return 0


sys.exit(main())
