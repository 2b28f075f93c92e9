import errno
import os
import stat
from pathlib import Path

import pytest

from pbcl.errors import InputError
from pbcl.support.atomic import atomically, refuse_overwrite

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def write_folder(target, name, then=lambda: None):
    with atomically(target) as draft:
        draft.mkdir()
        (draft / name).write_text(name)
        then()


def interrupt():
    raise KeyboardInterrupt


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    write_folder(tmp_path / "export", "old")
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "export", "new", then=interrupt)
    assert contents(tmp_path) == {"export/old": "old"}
    write_folder(tmp_path / "export", "new")
    assert contents(tmp_path) == {"export/new": "new"}


def test_an_interrupt_between_the_renames_restores_the_folder(tmp_path, monkeypatch):
    write_folder(tmp_path / "export", "old")
    monkeypatch.setattr(Path, "replace", lambda *_: interrupt())
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path / "export", "new")
    assert contents(tmp_path) == {"export/old": "old"}


def test_a_full_disk_names_the_target_and_keeps_it(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    full = pytest.raises(OSError, match=r"No space left.*[/\\]a\.csv")
    with full, atomically(tmp_path / "a.csv") as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "write failed")
    assert contents(tmp_path) == {"a.csv": "old"}


def test_a_file_never_replaces_a_folder(tmp_path):
    write_folder(tmp_path / "a", "old")
    with pytest.raises(OSError), atomically(tmp_path / "a") as draft:
        draft.write_text("new")
    assert contents(tmp_path) == {"a/old": "old"}


@posix
def test_a_link_is_followed_and_the_mode_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.png"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with atomically(link) as draft:
        assert draft.suffix == ".png"
        draft.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)
    with pytest.raises(InputError, match="overwrite"):
        refuse_overwrite(link, [None, tmp_path / "absent", real])


@posix
def test_a_pipe_is_left_alone(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="neither a file"), atomically(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


def test_two_writers_of_one_file_each_leave_their_own(tmp_path):
    with atomically(tmp_path / "a.csv") as first:
        first.write_text("first")
        with atomically(tmp_path / "a.csv") as second:
            second.write_text("second")
        assert (tmp_path / "a.csv").read_text() == "second"
    assert contents(tmp_path) == {"a.csv": "first"}


def test_a_folder_that_must_be_new_never_replaces_one_that_came_meanwhile(tmp_path):
    with pytest.raises(OSError), atomically(tmp_path / "out", replace_folder=False) as draft:
        draft.mkdir()
        write_folder(tmp_path / "out", "theirs")
    assert contents(tmp_path) == {"out/theirs": "theirs"}


@posix
def test_a_read_only_file_is_left_alone(tmp_path):
    (file := tmp_path / "a.csv").write_text("old")
    file.chmod(0o444)
    with pytest.raises(InputError, match="read-only"), atomically(file) as draft:
        draft.write_text("new")
    assert contents(tmp_path) == {"a.csv": "old"}
