"""Outputs appear whole or not at all: they are written in a private folder, then renamed."""

from __future__ import annotations

import os
import shutil
import stat
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from sascsv.core.errors import wrap_os_errors

HOST = os.uname().nodename
_FLUSH_SECONDS = 0.02
SIDE_FILE_SUFFIX, SIDE_FILE_START = ".missing", b"sascsv special missing values 1\n"


@contextmanager
def staged(target: Path, is_small: bool = False) -> Iterator[Path]:
    """Yields a path with `target`'s name. It and the files written beside it are moved on success.

    The folder is unique to this writer, so two jobs that make one output cannot mix their bytes.
    """
    area = staging_area(target)
    folder = area / f"{HOST} {os.getpid()} {os.urandom(4).hex()}"
    try:
        with wrap_os_errors("write", target):
            _remove_leftovers(area)
            folder.mkdir(0o700, parents=True)
            with nullcontext() if is_small else _flushing(folder / target.name):
                yield folder / target.name
            for name in os.listdir(folder):
                _settle(folder / name, target.parent / name)
            move_staged(folder, target.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            area.rmdir()


def move_staged(folder: Path, destination: Path) -> None:
    """Gives their names to files that are whole, and on the disk."""
    names = set(os.listdir(folder))
    for name in sorted(names, key=lambda name: (_rename_order(destination / name), name)):
        _move(folder / name, destination / name)
    for name in names:
        if f"{name}.json" in names and name + SIDE_FILE_SUFFIX not in names:
            remove_side_file(destination / name)


def side_file_path(output: Path) -> Path:
    return output.with_name(output.name + SIDE_FILE_SUFFIX)


def is_side_file(path: Path) -> bool:
    """Tells whether we wrote it. Snakemake may have deleted the record that named it."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(SIDE_FILE_START)) == SIDE_FILE_START
    return False


def remove_side_file(output: Path) -> None:
    if is_side_file(side_file_path(output)):
        side_file_path(output).unlink()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a private folder in TMPDIR, after removing those left by killed processes."""
    import tempfile

    with wrap_os_errors("write", "TMPDIR"):
        _remove_leftovers(Path(tempfile.gettempdir()), "sascsv ")
        folder = tempfile.TemporaryDirectory(prefix=f"sascsv {HOST} {os.getpid()} ")
    with folder as name:
        yield Path(name)


def discard_staged(target: Path) -> None:
    """Removes every unfinished `target`. A writer that is still alive then fails to publish."""
    shutil.rmtree(staging_area(target), ignore_errors=True)


def is_alive(host: str, pid: int) -> bool | None:
    """Tells whether a process is running, or returns None if it is on another machine."""
    if host != HOST:
        return None
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def staging_area(target: Path) -> Path:
    # A hash, because the name itself may be as long as the file system allows.
    return target.with_name(f".sascsv-{zlib.crc32(os.fsencode(target.name)):08x}.tmp")


def _remove_leftovers(area: Path, prefix: str = "") -> None:
    for folder in area.glob(f"{prefix}* * *"):
        with suppress(OSError, ValueError):
            host, pid, _ = folder.name.removeprefix(prefix).rsplit(" ", 2)
            if is_alive(host, int(pid)) is False and folder.lstat().st_uid == os.getuid():
                shutil.rmtree(folder)


@contextmanager
def _flushing(path: Path) -> Iterator[None]:
    """Moves the file to the disk while it grows, so that the last flush has little left to do."""
    is_written = threading.Event()

    def flush() -> None:
        while not is_written.wait(_FLUSH_SECONDS):
            with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
                os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as thread:
        flushed = thread.submit(flush)
        try:
            yield
        finally:
            is_written.set()
        flushed.result()  # the system reports a failed write only once


def _rename_order(target: Path) -> int:
    """Returns a file's rank in the order in which staged files are renamed.

    After a crash between renames, no output may lack a record, or have the record of the
    output that was to replace it.
    """
    if target.suffix != ".json":
        return 0 if target.suffix == SIDE_FILE_SUFFIX else 1
    return 2 if target.with_suffix("").exists() else 0


def _settle(new: Path, old: Path) -> None:
    """Gives `new` the permissions of the file that it replaces, and puts it on the disk."""
    if new.is_dir():
        for name in os.listdir(new):
            _settle(new / name, old / name)
    descriptor = os.open(new, os.O_RDONLY)
    try:
        if old.exists():
            _copy_permissions(old.stat(), descriptor, new.is_dir())
        if not new.is_dir():
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_permissions(old: os.stat_result, descriptor: int, is_folder: bool) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if is_folder != stat.S_ISDIR(old.st_mode):
        mode = mode | (mode & 0o444) >> 2 if is_folder else mode & 0o666
    # Not every file system has owners and modes, and not every user is in the old group.
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    with suppress(OSError):
        os.fchmod(descriptor, mode)


def _move(source: Path, target: Path) -> None:
    # A rename cannot replace a folder, so the old one moves aside, to be deleted with the rest.
    if target.is_dir() or (source.is_dir() and target.exists()):
        target.rename(source.parent / ".replaced")
    source.replace(target)
