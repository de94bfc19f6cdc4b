#!/usr/bin/env python3
"""Counts the instructions that Twill spends above libfabric on a lone operation, with callgrind.

An operation has 8 bytes, and is counted from its call to its completion, with one poll. The job has
2 PEs on this host, and uses the provider that Twill chooses or SHMEM_OFI_PROVIDER names.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PROBE = Path(__file__).with_name("instructions_probe.c")
ROUNDS = 256
CALLGRIND = [
    "valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no",
    "--compress-strings=no", "--compress-pos=no",
]
# What Twill calls in these is its own work. All else is libfabric, or the probe in front of it.
SYSTEM_LIBRARY = re.compile(r"/(libc|libstdc\+\+|libgcc_s|ld-linux)[.-]")


def instructions_by_function(dump: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    caller = callee = function = ""
    is_call = False
    for line in dump.splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            caller = callee = value
        elif key == "cob":
            callee = value
        elif key == "fn":
            function = value
        elif key == "calls":
            is_call = True
        elif line[:1].isdigit():
            if "libtwill" in caller and (not is_call or SYSTEM_LIBRARY.search(callee)):
                counts[function] += sum(map(int, line.split()[1:]))
            if is_call:
                callee, is_call = caller, False
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where Twill is installed")
    parser.add_argument("--functions", action="store_true", help="show where they are spent")
    arguments = parser.parse_args()
    tools = arguments.prefix / "bin"
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe")
        counted = ["-n", "1", *CALLGRIND, f"--callgrind-out-file={folder}/dump", probe, str(ROUNDS)]
        for command in (
            [tools / "oshcc", "-O2", PROBE, "-Wl,-z,now", "-o", probe],
            ["timeout", "--foreground", "300", tools / "oshrun", *counted, ":", "-n", "1", probe],
        ):
            environment = {**os.environ, "SHMEM_DISABLE_SHM": "1", "SHMEM_SYMMETRIC_SIZE": "1M"}
            if subprocess.run(command, env=environment, stdin=subprocess.DEVNULL).returncode != 0:
                sys.exit(f"instructions.py: this failed: {' '.join(map(str, command))}")
        for path in sorted(Path(folder).glob("dump.*")):
            dump = path.read_text()
            counts = instructions_by_function(dump)
            name = re.findall(r"Trigger: Client Request: (.*)", dump)[0]
            print(f"{name:<16}{counts.total() / ROUNDS:5.0f}")
            for function, count in counts.most_common(40 if arguments.functions else 0):
                if count >= ROUNDS:
                    print(f"{count / ROUNDS:21.0f}  {function[:100]}")


if __name__ == "__main__":
    main()
