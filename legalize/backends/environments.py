"""One isolated Python environment per backend version, in the user's cache folder."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from legalize._environments import environment_tables
from legalize._errors import LegalizeError
from legalize._progress import announce


def cache_folder() -> Path:
    """Where environments live: $LEGALIZE_CACHE, or `legalize` in the user's cache folder."""
    if chosen := os.environ.get("LEGALIZE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "legalize"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


@dataclass(frozen=True)
class Environment:
    name: str
    driver: str
    python_version: str
    packages: tuple[str, ...]
    left_out: tuple[str, ...] = ()
    """What the packages ask for, but the driver does without."""

    @property
    def folder(self) -> Path:
        return cache_folder() / "backends" / self.name.replace("@", "-")

    @property
    def python(self) -> Path:
        return python_in(self.folder)

    @property
    def _receipt(self) -> Path:
        return self.folder / "legalize.json"

    @property
    def installed(self) -> bool:
        """The receipt is written last, so an interrupted or outdated install does not count."""
        try:
            return self.python.exists() and json.loads(self._receipt.read_text()) == list(self.packages)
        except (OSError, ValueError):
            return False

    def install(self) -> None:
        if self.installed:
            return
        announce(f"installing {self.name}")
        uv = _find_uv()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._run(uv, "venv", "--no-project", "--python", self._interpreter(), self.folder)
        (excluded := self.folder / "left-out.txt").write_text("\n".join(self.left_out))
        self._run(uv, "pip", "install", "--python", self.python, "--excludes", excluded, *self.packages)
        self._receipt.write_text(json.dumps(self.packages))

    def _interpreter(self) -> str:
        """A Python of the right version. Given the bare number, uv downloads one from 3.8 on."""
        for candidate in _interpreters(self.python_version):
            if subprocess.run([candidate, "-c", ""], capture_output=True, check=False).returncode == 0:
                return candidate
        return self.python_version

    def _run(self, *command: str | Path) -> None:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LegalizeError(
                f"cannot install {self.name}, which needs Python {self.python_version} on Linux x86-64 "
                f"(if it is missing, run `pyenv install {self.python_version}`, or `conda create -c conda-forge "
                f"-p DIR python={self.python_version}` and add DIR/bin to the end of PATH): "
                f"{' '.join(done.stderr.split())}"
            )


@cache
def environments() -> dict[str, Environment]:
    return {
        name: Environment(
            name, entry["driver"], entry["python"], tuple(entry["packages"]), tuple(entry.get("left_out", ()))
        )
        for name, entry in environment_tables().items()
    }


def _interpreters(version: str) -> Iterator[str]:
    if version == "{}.{}".format(*sys.version_info):
        yield sys.executable
    # A pyenv shim on PATH only works while its version is active, so look behind the shims.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from map(str, sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True))
    if on_path := shutil.which(f"python{version}"):
        yield on_path


def _find_uv() -> str:
    try:
        from uv import find_uv_bin

        return str(find_uv_bin())
    except (ImportError, FileNotFoundError):
        if on_path := shutil.which("uv"):
            return on_path
    raise LegalizeError("installing backends needs uv: run `pip install uv`, or install the `backends` extra")
