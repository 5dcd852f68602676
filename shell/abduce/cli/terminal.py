"""The command line's streams and files. Results go to standard output, and all else to error."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from abduce.support import files, limits, progress
from abduce.support.errors import AbduceError, Diagnostic, TooLarge
from abduce.support.result import Result, json_line

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

    from abduce.views.text import Lines

PATIENCE = 0.5
"""Seconds of work before its progress is shown."""
WIDEST = 120
"""Longer lines are hard to read, however wide the terminal."""


def is_screen(stream: TextIO) -> bool:
    """Windows calls NUL a terminal too, but it has no size."""
    try:
        return stream.isatty() and bool(os.get_terminal_size(stream.fileno()))
    except OSError:
        return False


def is_keyboard(stream: TextIO | None) -> bool:
    """Nor has NUL a console mode."""
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def rest_of_input() -> bytes:
    data = sys.stdin.buffer.read(limits.FILE_BYTES + 1)
    if len(data) > limits.FILE_BYTES:
        raise TooLarge(f"the input is over {limits.describe_bytes(limits.FILE_BYTES)}")
    return data


def spare_file(output: str, force: bool) -> None:
    """Refuses before the work, which may be long, what would be refused after it."""
    if not force:
        files.require_new(output, "add --force to replace it")
    if not os.path.isdir(Path(output).parent):  # noqa: PTH112 (never raises)
        raise AbduceError("unwritable", f"cannot write {output}: no such folder")


def show(shown: Result | Lines, stream: TextIO | None = None) -> None:
    from abduce.views.text import plain_lines

    stream = stream or sys.stdout
    # Some results compute as they are drawn, so the progress display must end before printing.
    with progress.task("Working"):
        lines = _coloured(shown, stream) if is_screen(stream) else plain_lines(shown)
    stream.write("".join(f"{line.rstrip(' ')}\n" for line in lines))
    stream.flush()


def say(*lines: str) -> None:
    from abduce.views.text import Lines

    show(Lines([[line] for line in lines]))


def show_result(command: str, result: Result, as_json: bool) -> None:
    if as_json:
        show_json({"command": command, **result.to_json()})
    else:
        show(result)


def show_json(data: dict[str, Any]) -> None:
    print(json_line(data), flush=True)


def show_error(error: AbduceError) -> None:
    from abduce.views import notices

    show(notices.error(error), sys.stderr)


def show_diagnostics(remarks: Iterable[Diagnostic]) -> None:
    """Prints remarks on a file to standard error."""
    if remarks := list(remarks):
        from abduce.views import notices

        show(notices.diagnostics(remarks), sys.stderr)


def show_diff(lines: Iterable[str]) -> None:
    from abduce.views import notices

    show(notices.diff(lines))


def progress_display(
    description: str, total: float | None
) -> AbstractContextManager[progress.Advance]:
    """On a terminal, a bar that appears once the work has lasted a moment, and leaves no trace."""
    return _bar(description, total) if is_screen(sys.stderr) else nullcontext(lambda amount: None)


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    from threading import Timer

    bars = _bars(sys.stderr)
    outer = bars.task_ids[-1:]
    task = bars.add_task(description, total=total)
    timer = Timer(PATIENCE, bars.start)
    try:
        if outer:
            bars.update(outer[0], visible=False)
        else:
            timer.start()
        yield lambda amount: bars.advance(task, amount)
    finally:
        bars.remove_task(task)
        if outer:
            bars.update(outer[0], visible=True)
        else:
            timer.cancel()
            timer.join()
            if bars.live.is_started:
                bars.stop()


@cache
def _bars(stream: TextIO) -> Progress:
    from rich import progress as parts

    return parts.Progress(
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.TaskProgressColumn(),
        parts.TimeElapsedColumn(),
        console=_console(stream),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def _coloured(shown: Result | Lines, stream: TextIO) -> list[str]:
    with (console := _console(stream)).capture() as capture:
        console.print(shown, crop=False)
    return capture.get().splitlines()


def _console(stream: TextIO) -> Console:
    from rich.console import Console, detect_legacy_windows

    from abduce.views.text import RECORDED_WIDTH

    columns, lines = os.get_terminal_size(stream.fileno())
    # An older Windows console would print the colours' codes as text.
    is_plain = os.environ.get("NO_COLOR") or detect_legacy_windows()
    return Console(
        file=stream,
        width=min(columns or RECORDED_WIDTH, WIDEST),
        height=lines or 25,
        color_system=None if is_plain else "auto",
    )
