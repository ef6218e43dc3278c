"""The local store: a SQLite file and a folder of artifacts, which move together."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

LOCK_TIMEOUT = 60

# MLflow keeps absolute locations in these columns.
_LOCATIONS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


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
            if _recorded_root(db) == self.artifact_root:
                return
            db.execute("BEGIN IMMEDIATE")
            if not _has_table(db, "experiments"):
                for statement in _empty_store(self.artifact_root):
                    db.execute(statement)
            self._relocate(db)

    def artifacts(self, run_id: str) -> Path | None:
        """The folder of a run's artifacts, found without MLflow and without writing."""
        from urllib.request import url2pathname

        if not self.database.is_file():
            return None
        with self._connect() as db:
            query = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
            if not (_has_table(db, "runs") and (row := db.execute(query, [run_id]).fetchone())):
                return None
            location: str = row[0]
            if (root := _recorded_root(db)) and location.startswith(f"{root}/"):
                location = self.artifact_root + location.removeprefix(root)
        return Path(url2pathname(urlsplit(location).path))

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
