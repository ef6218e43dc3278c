"""Starting or joining a Dask cluster."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from modelspec.core.errors import ConfigError, missing_extra
from modelspec.core.threads import own_cores
from modelspec.data.dataset import Dataset, Needs
from modelspec.data.engines.engine import Engine
from modelspec.data.engines.remote import ClusterError, Remote
from modelspec.data.sources import Source

LOOPBACK = "127.0.0.1"
DASK_SETTINGS = {
    # Generated rows, or a large basis, do travel with their tasks.
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # Dask's own make the allocator return each block's memory to the system, which is slow.
    "distributed.nanny.pre-spawn-environ": {},
    # These pages show tasks and logs to anyone, since the credentials do not cover HTTP.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class Dask(Engine, kind="dask"):
    """Workers read and keep their own shards, and send back summaries."""

    address: str | None = None
    """A scheduler, such as tcp://head:8786. By default a cluster is started on this machine."""
    workers: PositiveInt | None = None
    """How many to start, by default one for each core. With an address, how many to wait for."""
    timeout: PositiveFloat = 5
    """The seconds to wait for the scheduler."""
    patience: PositiveFloat = 30
    """The seconds to wait for workers: at the start, and when all have died."""

    @contextmanager
    def open(self, source: Source, needs: Needs) -> Iterator[Dataset]:
        try:
            import dask
            from distributed.utils import silence_logging_cmgr
        except ImportError:
            raise missing_extra("engine=dask", "dask") from None
        with dask.config.set(DASK_SETTINGS), ExitStack() as stack:
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # failures are raised too
            client = self._connect(self.address) if self.address else self._local_client()
            runner = Remote(stack.enter_context(client), self.patience)
            runner.await_workers(self.workers or 1)
            yield source.stream(needs, runner)

    @contextmanager
    def _local_client(self) -> Iterator[Any]:
        from distributed import Client, LocalCluster
        from proclimits import get_memory_budget

        workers, budget = self.workers or own_cores(), get_memory_budget()
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                # Dask's own reading misses nested cgroups.
                memory_limit=budget.available // workers if budget else "auto",
                host=LOOPBACK,
                security=True,  # temporary TLS credentials, since all users share the loopback
                dashboard_address=None,
                # Even with no dashboard, a scheduler serves HTTP, and would take port 8787.
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                local_directory=scratch,
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster, timeout=self.timeout, set_as_default=False) as client,
        ):
            yield client

    def _connect(self, address: str) -> Any:
        from distributed import Client

        try:
            # A client's own timeout does not cover a port that accepts and then stays silent.
            asyncio.run(asyncio.wait_for(_greet(address), self.timeout))
            return Client(address, timeout=self.timeout, set_as_default=False)
        except (ValueError, TypeError):
            raise ConfigError(
                f"engine.address: got {address!r}; give one such as tcp://head:8786."
            ) from None
        except (OSError, MemoryError):  # another service's reply reads as a huge length
            raise ClusterError(
                f"engine.address: cannot reach a Dask scheduler at {address} within "
                f"{self.timeout:g} s. Check the address, or leave it out for a local cluster."
            ) from None


async def _greet(address: str) -> None:
    from distributed.comm import connect
    from distributed.security import Security

    link = await connect(address, **Security().get_connection_args("client"))
    await link.close()
