"""Runs models through a driver, in the backend's own interpreter.

This script stands alone: it must work on Python 3.6 without legalize installed. It imports the driver once,
then answers one JSON request per line. Where a fork is safe, each model gets a child of its own, because
backends crash, leak and corrupt their memory on some models.
"""

import faulthandler
import functools
import json
import os
import platform
import struct
import sys
import time
import traceback
import types
from typing import Any, Callable, Dict, List

Runner = Callable[[Dict[str, Any]], Any]
Loader = Callable[[str, List[str]], Runner]

_SOCKET_CALL = {"x86_64": 41, "aarch64": 198}


def go_offline() -> None:
    """Let this process and its children open no socket but a local one: some backends carry telemetry."""
    if sys.platform != "linux" or platform.machine() not in _SOCKET_CALL:
        return
    import ctypes

    load, skip_unless, give = 0x20, 0x15, 0x06
    allow, deny, local = 0x7FFF0000, 0x00050000 | 13, 1
    seccomp_filter = [
        (load, 0, 0, 0),  # the number of the system call
        (skip_unless, 0, 2, _SOCKET_CALL[platform.machine()]),
        (load, 0, 0, 16),  # its first argument, the address family
        (skip_unless, 0, 1, local),
        (give, 0, 0, allow),
        (give, 0, 0, deny),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in seccomp_filter))
    program = struct.pack("HP", len(seccomp_filter), ctypes.addressof(code))
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(no_new_privileges, 1, 0, 0, 0) or libc.prctl(set_seccomp, filter_mode, program, 0, 0):
        raise OSError(ctypes.get_errno(), "the backend cannot be kept off the network")


def import_driver(path: str) -> types.ModuleType:
    sys.path.append(os.path.dirname(path))  # last, so that a driver named after its backend does not hide it
    driver = sys.modules["legalize_driver"] = types.ModuleType("legalize_driver")
    driver.__file__ = path
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec", dont_inherit=True), vars(driver))
    return driver


def loader_of(driver: Any) -> Loader:
    if callable(getattr(driver, "run", None)):
        return lambda path, outputs: functools.partial(driver.run, path)
    if callable(getattr(driver, "load", None)):
        return driver.load  # type: ignore[no-any-return]
    raise TypeError("the driver defines no function run(path, feeds)")


def may_fork(driver: Any) -> bool:
    """A child has none of its parent's other threads, and would wait for them forever."""
    has_no_threads = sys.platform == "linux" and len(os.listdir("/proc/self/task")) <= 2  # with the watchdog
    return hasattr(os, "fork") and bool(getattr(driver, "FORK", has_no_threads))


def run_model(load: Loader, request: Dict[str, Any]) -> Dict[str, Any]:
    """Run one model on each set of inputs. Arrays travel as numbered files, since names can be anything."""
    import numpy as np

    place = functools.partial(os.path.join, request["folder"])
    started = time.perf_counter()
    run = load(request["model"], request["outputs"])
    seconds, counts = [time.perf_counter() - started], []
    for sample, names in enumerate(request["inputs"]):
        feeds = {name: np.load(place(f"in-{sample}-{index}.npy")) for index, name in enumerate(names)}
        started = time.perf_counter()
        results = run(feeds)
        seconds.append(time.perf_counter() - started)
        if not isinstance(results, (list, tuple)):
            raise TypeError(f"the driver must return a list of arrays, not {type(results).__name__}")
        counts.append(len(results))
        for index, result in enumerate(map(np.asarray, results)):
            if result.dtype.kind == "O" and not all(isinstance(each, (str, bytes)) for each in result.flat):
                raise TypeError(
                    f"the driver's output {index} is {type(results[index]).__name__}, not an array"
                )
            np.save(
                place(f"out-{sample}-{index}.npy"), result.astype(str) if result.dtype.kind == "O" else result
            )
    return {"seconds": seconds, "counts": counts}


def serve(load: Loader, request: Dict[str, Any]) -> int:
    """Leaves `done.json`, or `trace` with where the driver raised, crashed or hung. The exit status."""
    place, home = functools.partial(os.path.join, request["folder"]), os.getcwd()
    with open(place("trace"), "w", encoding="utf-8", errors="replace") as trace:
        faulthandler.enable(trace, all_threads=False)
        faulthandler.dump_traceback_later(request["timeout"], file=trace, exit=True)
        try:
            os.chdir(place("scratch"))
            done = run_model(load, request)
            with open(place("done.json"), "w") as file:
                json.dump(done, file)
        except BaseException as error:
            trace.write(own_traceback())
            with open(place("exception"), "wb") as raised:
                raised.write(f"{type(error).__name__}: {error}".encode(errors="replace"))
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()
            os.chdir(home)
            sys.stdout.flush()
            sys.stderr.flush()
    return 0


def serve_in_child(load: Loader, request: Dict[str, Any]) -> int:
    """The child's exit status, or minus the signal that ended it."""
    child = os.fork()
    if child == 0:
        try:
            serve(load, request)
        finally:
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def own_traceback() -> str:
    """That of the exception being handled, without this file's frames."""
    kind, error, frames = sys.exc_info()
    while frames is not None and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(kind, error, frames))


def main(path: str, network: str, patience: str) -> None:
    # A driver may print, and may start a program such as ssh that reads: neither must touch the channel.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    faulthandler.enable(all_threads=False)
    faulthandler.dump_traceback_later(int(patience), exit=True)
    try:
        if network == "offline":
            go_offline()
        import numpy  # noqa: F401  (before the fork, to save every child the time)

        driver = import_driver(path)
        load, forks = loader_of(driver), may_fork(driver)
    except BaseException:
        sys.exit(own_traceback())
    finally:
        faulthandler.cancel_dump_traceback_later()
    sys.stdout.flush()
    traits = {"version": str(getattr(driver, "VERSION", "")), "exact": hasattr(driver, "EXACT_TYPES")}
    print("ready", json.dumps({**traits, "forks": forks}), file=replies, flush=True)
    for line in requests:
        print((serve_in_child if forks else serve)(load, json.loads(line)), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
