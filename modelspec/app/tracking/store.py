"""The local store: a SQLite file and a folder of artifacts, which move together.

Nothing else reaches past MLflow's public interface. This module must, for three things that the
interface lacks: making a store that a kill cannot spoil, moving one, and reopening a replaced one.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

LOCK_TIMEOUT = 60

# MLflow keeps absolute locations in these columns.
_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]

_open_databases: dict[Path, int] = {}


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def uri(self) -> str:
        return f"sqlite:///{quote(self.database.as_posix(), safe='/:')}"

    @property
    def artifact_root(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def prepare(self) -> None:
        """Create the store if it is new, and repair it if it has been moved or copied.

        Both happen in one transaction, so parallel runs take turns and a kill undoes it all.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._connect() as db, db:
            if _recorded_root(db) != self.artifact_root:
                db.execute("BEGIN IMMEDIATE")
                if not _has_table(db, "experiments"):
                    for statement in _empty_store(self.artifact_root):
                        db.execute(statement)
                self._relocate(db)
        self._drop_stale_connections()

    def is_at(self, uri: str) -> bool:
        path = uri.removeprefix("sqlite:///")
        return path != uri and Path(unquote(path)).resolve() == self.database

    def artifacts(self, run_id: str) -> Path:
        """Where MLflow keeps a run's files, if modelspec made its experiment."""
        return self.folder / "artifacts" / run_id / "artifacts"

    def share_wheel(self, location: str) -> None:
        """Every model holds the same wheel. In this store they become links to one file."""
        if not location.startswith(f"{self.artifact_root}/"):
            return
        root = self.folder / "artifacts"
        for wheel in root.glob(f"{location.removeprefix(f'{self.artifact_root}/')}/*.whl"):
            first, link = root / wheel.name, wheel.with_suffix(".part")
            with suppress(OSError):  # a file system may have no links, or no more
                if first.exists():
                    os.link(first, link)
                    link.replace(wheel)
                else:
                    os.link(wheel, first)

    def _drop_stale_connections(self) -> None:
        """MLflow pools connections by path, and they outlive a store that was replaced."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        inode = self.database.stat().st_ino
        if _open_databases.get(self.database, inode) != inode:
            SqlAlchemyStore._get_or_create_engine(self.uri).dispose()
        _open_databases[self.database] = inode

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.database, timeout=LOCK_TIMEOUT, isolation_level=None))

    def _relocate(self, db: sqlite3.Connection) -> None:
        if old_root := _recorded_root(db):
            for table, column in _LOCATIONS:
                db.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old_root, "new": self.artifact_root},
                )
        db.execute("CREATE TABLE IF NOT EXISTS modelspec_store (artifact_root TEXT)")
        db.execute("DELETE FROM modelspec_store")
        db.execute("INSERT INTO modelspec_store VALUES (?)", [self.artifact_root])


def _has_table(db: sqlite3.Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())


def _recorded_root(db: sqlite3.Connection) -> str | None:
    """Where the artifacts were when the store was last opened."""
    if not _has_table(db, "modelspec_store"):
        return None
    return str(db.execute("SELECT artifact_root FROM modelspec_store").fetchall()[0][0])


def _empty_store(artifact_root: str) -> Iterator[str]:
    """The SQL of a new store. MLflow's migrations are not atomic, so they run in memory."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    # MLflow shares engines by address. The option sets this one apart from a user's own.
    engine = SqlAlchemyStore("sqlite:///:memory:?timeout=1", artifact_root).engine
    try:
        with engine.connect() as template:
            for statement in template.connection.driver_connection.iterdump():
                if statement not in ("BEGIN TRANSACTION;", "COMMIT;"):
                    yield statement
    finally:
        engine.dispose()
