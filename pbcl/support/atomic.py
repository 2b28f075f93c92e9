"""Writing files so that a failure leaves the old one or the whole new one, and spares inputs."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pbcl.errors import InputError

PARTIAL, REPLACED = ".partial-", ".replaced-"


def user_path(name: str | os.PathLike[str]) -> Path:
    """`~` is the home folder. `Path.expanduser` would fail on a file named `~draft.csv`."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def refuse_overwrite(out: str | Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is read-only, or is one of the inputs under whatever name or link."""
    if out and (target := user_path(out)).exists():
        for source in map(user_path, filter(None, inputs)):
            if source.exists() and source.samefile(target):
                raise InputError(f"{out}: this would overwrite the input. Choose another name.")
        _refuse_read_only(target)


@contextmanager
def atomically(target: Path, replace_folder: bool = True) -> Iterator[Path]:
    """Yield a path to write a file or folder to; it becomes `target` when the block ends.

    A folder replaces an existing one whole, with all that it held, if `replace_folder` allows it.
    A symbolic link is followed, and what is replaced passes on its mode.
    """
    real = Path(os.path.realpath(target))
    if os.path.lexists(real) and not (real.is_file() or real.is_dir()):
        raise InputError(f"{target}: this is neither a file nor a folder, so it is left alone.")
    _refuse_read_only(target)
    real.parent.mkdir(parents=True, exist_ok=True)
    # Writers choose a format by the ending, which is the link's if there is one.
    ending = target.suffix if target.suffix != real.suffix else ""
    own_name = f"{secrets.token_hex(4)}-{real.name}"  # another process may be writing it too
    draft, aside = real.with_name(PARTIAL + own_name + ending), real.with_name(REPLACED + own_name)
    try:
        yield draft
        for file in draft.rglob("*") if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        if real.exists() and real.is_dir() == draft.is_dir():
            shutil.copymode(real, draft)
            if real.is_dir() and replace_folder:  # no system call replaces a folder with files
                real.rename(aside)
            elif real.is_dir():
                real.rmdir()  # which fails unless it is empty
        draft.replace(real)
    except OSError as error:
        if error.errno and str(error.filename or draft).startswith(str(draft)):
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
    finally:
        if aside.is_dir() and not real.exists():
            aside.rename(real)
        _remove(draft)
        _remove(aside)


def _refuse_read_only(target: Path) -> None:
    """Renaming would replace it all the same. The mode is asked too, since root may write all."""
    with suppress(FileNotFoundError):
        if not target.stat().st_mode & 0o222 or not os.access(target, os.W_OK):
            raise InputError(f"{target} is read-only, so it is left alone. Choose another name.")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
