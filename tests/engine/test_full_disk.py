"""A full disk is an OSError, which the command line gives in one line, whoever met it."""

import errno
from pathlib import Path

import polars as pl
import pytest

from pagemill.models.training_log import TrainingLog

FULL = Path("/dev/full")
pytestmark = pytest.mark.skipif(not FULL.exists(), reason="this system has no full device")


def test_a_folder_that_polars_cannot_write_does_not_appear(store):
    with pytest.raises(OSError) as raised, store.create_folder("pools/p") as folder:
        (folder / "rows.parquet").symlink_to(FULL)
        pl.DataFrame({"id": range(10_000)}).write_parquet(folder / "rows.parquet")
    assert raised.value.errno == errno.ENOSPC and not store.exists("pools/p")


def test_training_hears_that_its_log_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("tensorboardX.record_writer.open_file", lambda _: FULL.open("wb"))
    log = TrainingLog(tmp_path, 1)
    with pytest.raises(OSError, match="No space"):
        log.write(1, {"loss": 1.0})
    with pytest.raises(OSError, match="No space"):
        log.close()
