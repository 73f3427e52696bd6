"""A batch's output directory, and the state of its files and deliveries.

The state is an SQLite database: updates are atomic, and its exclusive lock blocks a second run.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from reportgen.batching.job_specs import FORMAT_NAMES
from reportgen.batching.jobs import EarlierReport, Findings, Job
from reportgen.batching.migration import migrate_state, rekey_deliveries
from reportgen.core.errors import InputError
from reportgen.core.file_names import generate_stems
from reportgen.core.files import TEMPORARY_SUFFIX
from reportgen.core.hashing import compute_digest

STATE_DIRECTORY = ".reportgen"
INDEX_FILE, SUMMARY_FILE, WORKBOOK_FILE = "index.html", "summary.csv", "summary.xlsx"
WRITE_REMEDY = "free disk space or close the program that has the file open, and run again"
FORMAT_VERSION = 2
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, stem TEXT, folded TEXT UNIQUE, findings);
    CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, fingerprint TEXT, size INTEGER);
    -- The key of the last message that each address received on each topic.
    CREATE TABLE IF NOT EXISTS deliveries (topic, address, message, PRIMARY KEY (topic, address));
    CREATE INDEX IF NOT EXISTS deliveries_by_message ON deliveries (message, address);
    CREATE TABLE IF NOT EXISTS message_ids (id TEXT PRIMARY KEY, topic TEXT, message TEXT);
    CREATE TABLE IF NOT EXISTS format1_jobs (key TEXT PRIMARY KEY, hash TEXT, signature BLOB);
    CREATE TABLE IF NOT EXISTS memos (name TEXT PRIMARY KEY, key TEXT, value BLOB);
"""


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            (path / STATE_DIRECTORY).mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path / STATE_DIRECTORY / "state.sqlite", timeout=0, isolation_level=None
            )
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"cannot write to the output directory {path}: {cause}") from None
        try:
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if (version := self._query_scalar("PRAGMA user_version")) not in range(
                FORMAT_VERSION + 1
            ):
                raise sqlite3.DatabaseError("another version of reportgen wrote it")
            self._db.executescript(_SCHEMA)
            if version == 1:
                migrate_state(self._db, path / STATE_DIRECTORY)
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._db.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            self.close()
            if "locked" in str(error):
                raise InputError(f"another batch is writing to {path}; wait for it") from None
            if isinstance(
                error, OSError | sqlite3.OperationalError
            ):  # transient: the state is intact
                raise InputError(
                    f"cannot write {path / STATE_DIRECTORY}: {error}; {WRITE_REMEDY}"
                ) from None
            raise InputError(
                f"cannot use {path / STATE_DIRECTORY}: {error}; choose another --output"
            ) from None
        for temporary_file in (path / STATE_DIRECTORY).glob(f"*{TEMPORARY_SUFFIX}"):
            temporary_file.unlink()

    def close(self) -> None:
        self._db.close()

    def assign_stem(self, job: Job) -> str:
        """The file stem is permanent, so that an old link never opens another job's report."""
        if stored_stem := self._query_scalar("SELECT stem FROM jobs WHERE key = ?", job.key):
            return str(stored_stem)
        stem = next(stem for stem in generate_stems(job.name) if self._is_stem_available(stem))
        self._db.execute(
            "INSERT INTO jobs VALUES (?, ?, ?, NULL)", (job.key, stem, stem.casefold())
        )
        return stem

    def memoize_strings(self, name: str, key: str, compute: Callable[[], list[str]]) -> list[str]:
        """The value stored under `name`, which is recomputed when `key` differs from the last."""
        query = "SELECT value FROM memos WHERE name = ? AND key = ?"
        if not (stored := self._query_scalar(query, name, key)):
            stored = msgspec.json.encode(compute())
            self._db.execute("REPLACE INTO memos VALUES (?, ?, ?)", (name, key, stored))
        return msgspec.json.decode(stored, type=list[str])

    def load_findings(self, job: Job) -> Findings | None:
        stored = self._query_scalar("SELECT findings FROM jobs WHERE key = ?", job.key)
        try:
            fingerprint, findings = msgspec.json.decode(stored or b"", type=tuple[str, Findings])
        except msgspec.DecodeError:  # none yet, or an older version's
            return None
        return findings if fingerprint == job.fingerprint else None

    def find_earlier_reports(self, job: Job) -> tuple[EarlierReport, ...]:
        """The files of the last successful run of `job`, or of its groups."""
        query = "SELECT key, stem, findings FROM jobs WHERE findings NOT NULL AND (key = ? OR ?)"
        reports = []
        for key, stem, stored in self._db.execute(query, (job.key, job.group is None)).fetchall():
            fingerprint, findings = msgspec.json.decode(stored, type=tuple[str, dict[str, Any]])
            if job.key in (key, findings.get("parent_key")):
                names = (f"{stem}.{suffix}" for suffix in FORMAT_NAMES)
                files = tuple(
                    name
                    for name in names
                    if (self.path / name).is_file()
                    and self._query_scalar("SELECT fingerprint FROM files WHERE name = ?", name)
                    == fingerprint
                )
                if files:
                    reports.append(EarlierReport(findings["date"], files))
        return tuple(sorted(reports, key=lambda report: report.files))

    def save_findings(self, job: Job, findings: Findings) -> None:
        rekey_deliveries(self._db, job.key, findings.content_hash, findings.fit_signature)
        stored = msgspec.json.encode((job.fingerprint, findings))
        self._db.execute("UPDATE jobs SET findings = ? WHERE key = ?", (stored, job.key))

    def is_file_current(self, name: str, fingerprint: str) -> bool:
        query = "SELECT size FROM files WHERE name = ? AND fingerprint = ?"
        size, path = self._query_scalar(query, name, fingerprint), self.path / name
        return path.is_file() and path.stat().st_size == size

    def has_unmanaged_file(self, name: str) -> bool:
        return os.path.lexists(self.path / name) and not self._is_managed(name)

    def require_managed_files(self, names: Iterable[str]) -> None:
        for name in names:
            if self.has_unmanaged_file(name):
                raise InputError(
                    f"{self.path / name} was not written by a batch and will not be replaced; "
                    "move it, or choose another --output"
                )

    def write_files(self, contents: Mapping[str, bytes], fingerprint: str) -> None:
        """Replace no file until all are staged. Each is registered before it is renamed."""
        self.require_managed_files(contents)
        staged = {
            name: self.path / STATE_DIRECTORY / f"{i}{TEMPORARY_SUFFIX}"
            for i, name in enumerate(contents)
        }
        record = "REPLACE INTO files VALUES (?, ?, ?)"
        try:
            for name, content in contents.items():
                staged[name].write_bytes(content)
                if (target := self.path / name).exists():
                    target.replace(target)  # on Windows, raises if the file is locked
                self._db.execute("INSERT OR IGNORE INTO files VALUES (?, '', NULL)", (name,))
            for name, content in contents.items():
                # A kill after the rename must not leave new content under the old fingerprint.
                self._db.execute("UPDATE files SET size = NULL WHERE name = ?", (name,))
                staged[name].replace(self.path / name)
                self._db.execute(record, (name, fingerprint, len(content)))
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"cannot write {self.path / name}: {cause}; {WRITE_REMEDY}") from None
        finally:
            for temporary_file in staged.values():
                temporary_file.unlink(missing_ok=True)

    def remove_file(self, name: str) -> None:
        if self._is_managed(name) and not (self.path / name).is_dir():
            (self.path / name).unlink(missing_ok=True)
            self._db.execute("DELETE FROM files WHERE name = ?", (name,))

    def find_pending_recipients(self, message: str, addresses: Iterable[str]) -> list[str]:
        query = "SELECT 1 FROM deliveries WHERE message = ? AND address = ?"
        return [address for address in addresses if not self._query_scalar(query, message, address)]

    def record_deliveries(self, topic: str, message: str, addresses: Iterable[str]) -> None:
        rows = [(topic, address, message) for address in addresses]
        self._db.executemany("REPLACE INTO deliveries VALUES (?, ?, ?)", rows)

    def pop_deliveries(self, topic: str, addresses: Iterable[str]) -> dict[str, str]:
        """Delete and return the key of the last message that each address received."""
        query = "DELETE FROM deliveries WHERE topic = ? AND address = ? RETURNING message"
        return {
            address: key
            for address in addresses
            if (key := self._query_scalar(query, topic, address))
        }

    def assign_message_id(self, topic: str, message: str, proposed_id: str) -> str:
        """A retry keeps its Message-ID. Any other gets an unused one, as clients drop repeats."""
        query = "SELECT id, message FROM message_ids WHERE topic = ? ORDER BY rowid DESC LIMIT 1"
        for last_id, last_message in self._db.execute(query, (topic,)).fetchall():
            if last_message == message:
                return str(last_id)
        while self._query_scalar("SELECT 1 FROM message_ids WHERE id = ?", proposed_id):
            proposed_id = f"<{compute_digest(proposed_id)[:32]}@reportgen.invalid>"
        self._db.execute("INSERT INTO message_ids VALUES (?, ?, ?)", (proposed_id, topic, message))
        return proposed_id

    def _is_stem_available(self, stem: str) -> bool:
        """Case-insensitive, as some file systems are."""
        return not self._query_scalar(
            "SELECT 1 FROM jobs WHERE folded = ?", stem.casefold()
        ) and not any(os.path.lexists(self.path / f"{stem}.{suffix}") for suffix in FORMAT_NAMES)

    def _is_managed(self, name: str) -> bool:
        return bool(self._query_scalar("SELECT 1 FROM files WHERE name = ?", name))

    def _query_scalar(self, query: str, *values: str) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None
