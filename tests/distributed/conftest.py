import os
from unittest import mock

import dask
import pytest
from distributed import Client, LocalCluster

from vsm.distributed import cluster as _cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes, each of which is restarted however often it dies."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        mock.patch.dict(os.environ),  # Dask sets variables here as it starts the workers.
        # By default Dask closes a worker for good if it is absent 15 seconds after a death. One
        # that a later test has just killed again would be absent at that moment.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "24h"}),
        LocalCluster(2, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def _several_blocks_of_rows(tune):
    tune(BLOCK_CELLS=8000)


@pytest.fixture
def calls(monkeypatch):
    """The function's name and the number of arguments of each task that is made."""
    made, delayed = [], dask.delayed

    def recording(value, **options):
        if value is not _cluster._call:
            return delayed(value, **options)

        def call(function, *arguments, **key):
            made.append((function.__name__, len(arguments)))
            return delayed(value, **options)(function, *arguments, **key)

        return call

    monkeypatch.setattr(dask, "delayed", recording)
    return made


@pytest.fixture
def kill(client, monkeypatch, tmp_path):
    """A function that arranges for a worker to die in the n-th task of some name."""

    def arrange(name, n=1):
        def call(function, *arguments):
            for number in range(n if function.__name__ == name else 0, 0, -1):
                try:
                    (tmp_path / f"{number} left").touch(exist_ok=False)
                except FileExistsError:
                    continue
                if number == 1:
                    os._exit(1)
                break
            return _cluster._call(function, *arguments)  # The worker's own is not patched.

        monkeypatch.setattr(_cluster, "_call", call)

    yield arrange
    assert (tmp_path / "1 left").exists()
    client.wait_for_workers(2, timeout=120)
