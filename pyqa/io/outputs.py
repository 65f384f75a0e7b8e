"""Checks output paths before the work starts, and writes files atomically."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pyqa.errors import PyqaError

DRAFT_PREFIX = ".pyqa-"  # names the temporary folders of `writing`, which kill -9 leaves behind


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Raises an error if `path` cannot be written, or is one of the inputs."""
    if path.exists():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise PyqaError(f"cannot write {path}: it is one of this command's inputs")
        # Renaming over a device or a pipe would replace it, not write to it.
        if not path.is_file():
            raise PyqaError(f"cannot write {path}: it is not an ordinary file")
        if not os.access(path, os.W_OK):
            raise PyqaError(f"cannot write {path}: it is read-only")
    try:
        tempfile.TemporaryFile(dir=_destination(path).parent).close()
    except FileNotFoundError:
        raise PyqaError(f"cannot write {path}: its folder does not exist") from None
    except OSError as error:
        raise PyqaError(f"cannot write {path}: {error.strerror}") from None


def check_empty_folder(path: Path) -> None:
    """Raises an error unless `path` is an empty folder or one can be made there."""
    if path.exists() and (not path.is_dir() or any(not _is_draft(x) for x in path.iterdir())):
        raise PyqaError(f"{path} already exists and is not an empty folder; choose another --out")
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PyqaError(f"cannot write {path}: {nearest} is not a writable folder")


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Creates the folder and locks it against other runs. The lock ends with the process too."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PyqaError(f"{folder} is in use by another run") from None
        yield
    finally:
        os.close(descriptor)


def write_output(path: Path, content: str | bytes) -> None:
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a temporary file, which replaces `path` if the block raises no error."""
    destination = _destination(path)
    try:
        # A file made in a temporary folder gets the usual permissions; a temporary file does not.
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=destination.parent) as folder:
            draft = Path(folder, destination.name)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if destination.exists():
                shutil.copymode(destination, draft)
            draft.replace(destination)
    except OSError as error:
        raise PyqaError(f"cannot write {path}: {error.strerror or error}") from None


def _is_draft(path: Path) -> bool:
    return path.name.startswith(DRAFT_PREFIX)


def _destination(path: Path) -> Path:
    """Resolves symbolic links, so that writing replaces a link's target and not the link."""
    return Path(os.path.realpath(path))
