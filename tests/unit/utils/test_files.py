import errno
import os
import stat

import pytest
from support.commands import read_tree

from kgweave.utils.files import write_atomically


@pytest.fixture
def target(tmp_path):
    (path := tmp_path / "target").write_bytes(b"old")
    return path


@pytest.fixture
def fixed_umask():
    previous_umask = os.umask(0o027)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_content_is_replaced_only_on_exit(target):
    with write_atomically(target) as stream:
        stream.write(b"new")
        stream.flush()
        assert target.read_bytes() == b"old"
    assert read_tree(target.parent) == {"target": b"new"}


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("filename", ["target", "new-file"])
def test_exception_in_block_leaves_directory_unchanged(target, filename, error_type):
    with pytest.raises(error_type), write_atomically(target.with_name(filename)) as stream:
        stream.write(b"partial")
        raise error_type
    assert read_tree(target.parent) == {"target": b"old"}


def test_failed_fsync_leaves_directory_unchanged(target, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space left"), write_atomically(target) as stream:
        stream.write(b"new")
    assert read_tree(target.parent) == {"target": b"old"}


def test_failed_rename_removes_temporary_file(tmp_path):
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError), write_atomically(tmp_path / "directory") as stream:
        stream.write(b"new")
    assert read_tree(tmp_path) == {"directory": None}


def test_symlink_is_followed(target):
    (symlink := target.with_name("symlink")).symlink_to(target)
    with write_atomically(symlink) as stream:
        stream.write(b"new")
    assert symlink.is_symlink() and target.read_bytes() == b"new"


@pytest.mark.usefixtures("fixed_umask")
@pytest.mark.parametrize(
    ("existing_mode", "mode", "expected_mode"),
    [
        (None, None, 0o640),
        (0o600, None, 0o600),
        (0o775, None, 0o775),
        (None, 0o600, 0o600),
        (0o644, 0o600, 0o600),
    ],
)
def test_permissions_apply_before_first_write(tmp_path, existing_mode, mode, expected_mode):
    path = tmp_path / "target"
    if existing_mode is not None:
        path.touch()
        path.chmod(existing_mode)
    with write_atomically(path, mode=mode):
        (temporary_path,) = set(tmp_path.iterdir()) - {path}
        assert get_mode(temporary_path) == expected_mode
    assert get_mode(path) == expected_mode
