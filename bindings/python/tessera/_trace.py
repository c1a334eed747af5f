"""Traces, and their pages in a notebook."""

import contextlib
import html
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from ._library import COMMAND, Error, Handle, call, encoded, to_values


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A child of fork must leave it to its parent.
        shutil.rmtree(folder, ignore_errors=True)


class Trace:
    """A recorded run. Printing it says where the time went, and a notebook shows its page."""

    def __init__(self, path: "str | os.PathLike[str] | None" = None) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="tessera-"))
        weakref.finalize(self, _remove, self._folder, os.getpid())
        self.path = self._folder / "trace.json" if path is None else Path(path).absolute()

    def _read(self, *arguments: "str | Path") -> str:
        done = subprocess.run(
            [COMMAND, "trace", self.path, *arguments], capture_output=True, text=True, errors="replace"
        )
        if done.returncode != 0:
            raise Error(done.stderr.strip().removeprefix("tessera: "))
        return done.stdout

    def __str__(self) -> str:
        return "".join(line for line in self._read().splitlines(True) if not line.startswith("page"))

    def save(self, page: "str | os.PathLike[str]") -> None:
        """Writes it as one HTML page."""
        self._read("-o", Path(page).absolute())

    def _repr_html_(self) -> str:
        page = self._folder / "page.html"
        self.save(page)
        return (
            f'<iframe title="Trace" sandbox="allow-scripts" style="width:100%;height:48rem;border:0" '
            f'srcdoc="{html.escape(page.read_text("utf-8"))}"></iframe>'
        )


@contextlib.contextmanager
def trace(path: "str | os.PathLike[str] | None" = None, *, title: str = "") -> Iterator[Trace]:
    """Records what Tessera does inside the `with` block, in that file or in a temporary one."""
    result, tracing = Trace(path), Handle()
    call("trace_start", encoded(result.path), to_values({"title": title}), tracing.place)
    try:
        yield result
    finally:
        call("trace_finish", tracing)
