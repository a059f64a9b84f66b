"""Timing whole processes, with their peak memory."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(*arguments):
    """Run this Python with the arguments. The caller should be small: a child's peak starts from its parent's."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"exit status {process.returncode}: {arguments}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def medians(commands, repeats, warm_up=True):
    """The median cost of each named command. They take turns, so that they share the machine's moods."""
    rounds = [
        {name: measure(*command) for name, command in commands.items()} for _ in range(repeats + warm_up)
    ]
    rounds = rounds[warm_up:]
    return {
        name: Cost(*map(statistics.median, zip(*(each[name] for each in rounds), strict=True)))
        for name in commands
    }


def output_of(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1]
