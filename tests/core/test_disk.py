import os
import stat

import numpy as np
import pandas as pd
import pytest

import modelspec
from modelspec.core.disk import open_atomically, write_atomically
from modelspec.core.errors import DataError
from modelspec.tables import write_table


@pytest.fixture(scope="module")
def writers():
    model = modelspec.fit(np.arange(9.0), np.arange(9.0) ** 2, basis="linear")
    return {
        ".json": model.save,
        ".c": model.export,
        ".png": lambda path: model.plot().write(path),
        ".csv": lambda path: write_table([pd.DataFrame({"v": [1]})], path),
    }


@pytest.mark.parametrize("suffix", [".json", ".c", ".png", ".csv"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_keeps_its_permissions_and_its_link(writers, tmp_path, suffix, link):
    real, other = tmp_path / "real", tmp_path / f"other{suffix}"
    real.write_text("old")
    real.chmod(0o640)
    os.utime(real, (0, 0))
    link(real, other)
    writers[suffix](other)
    assert other.samefile(real)
    assert real.read_bytes() != b"old"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.stat().st_mtime > 0
    assert sorted(tmp_path.iterdir()) == [other, real]


def test_a_new_file_follows_the_umask_and_the_draft_of_an_old_one_is_private(tmp_path):
    (plain := tmp_path / "plain").touch()
    write_atomically(path := tmp_path / "out", "old")
    assert path.stat().st_mode == plain.stat().st_mode
    with open_atomically(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_output_keeps_its_owners(tmp_path):
    (path := tmp_path / "out").touch()
    os.chown(path, 1234, 5678)
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("new", 1234, 5678)


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(pipe, "new")
        assert reader.read() == "new"


def test_a_link_to_nothing_makes_its_target_and_a_loop_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(DataError, match="Cannot write"):
        write_atomically(tmp_path / "loop", "new")
