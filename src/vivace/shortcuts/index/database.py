"""The index itself: an SQLite file that holds names, line numbers and sorted stems, but no text."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os.path import splitext
from pathlib import Path

from msgspec import Struct

from vivace.core.tool import ToolError
from vivace.shortcuts.index.sections import Section, sections
from vivace.shortcuts.index.sources import Role, Source, is_handwritten
from vivace.shortcuts.index.words import stems
from vivace.workspace.text_file import TextFile, read_text_file

# A contentless table cannot forget a row. So ids are never used again, and a search skips the
# words of sections that have gone.
SCHEMA = """
BEGIN;
CREATE TABLE IF NOT EXISTS files (
    name TEXT PRIMARY KEY, size INTEGER, changed_ns INTEGER, role INTEGER, digest TEXT);
CREATE TABLE IF NOT EXISTS sections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file TEXT,
    name TEXT, parent TEXT, first INTEGER, last INTEGER, is_definition INTEGER);
CREATE INDEX IF NOT EXISTS sections_by_file ON sections (file);
CREATE INDEX IF NOT EXISTS sections_by_name ON sections (name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    name, place, body, content='', tokenize='ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (words, row);
COMMIT;
"""
BM25 = "bm25(words, 4, 5, 1)"  # the weights of name, place and body
ROWS = """
SELECT file, role, digest, sections.name, parent, first, last, is_definition
FROM sections JOIN files ON files.name = file
"""
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Entry(Struct, frozen=True):
    """A section as it was when its file was indexed."""

    file: str
    role: Role
    digest: str
    section: Section


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in DAMAGED


def lacks_table(error: sqlite3.Error) -> bool:
    """Whether a query did not fit the file, as if that is empty. Before a build, this is normal."""
    return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_ERROR


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def create(self) -> None:
        self._connection.execute("PRAGMA journal_mode = WAL")  # so that readers never wait
        self._connection.execute("PRAGMA synchronous = NORMAL")
        self._connection.executescript(SCHEMA)

    def commit(self) -> None:
        self._connection.commit()

    def sources(self) -> dict[str, Source]:
        rows = self._connection.execute("SELECT name, size, changed_ns FROM files")
        return {row[0]: Source(*row) for row in rows}

    def put(self, root: Path, source: Source) -> None:
        """Indexes a file, in place of its earlier version."""
        try:
            file = read_text_file(root / source.name)
        except ToolError:
            file = TextFile(root / source.name, b"")  # listed, so that it is not tried again
        run, name, role = self._connection.execute, source.name, source.role
        is_same = run("SELECT 1 FROM files WHERE name = ? AND digest = ?", (name, file.digest))
        if not is_same.fetchall():
            self.remove(name)
            for section in sections(file) if is_handwritten(file.text) else ():
                self._add(name, section, section.text(file))
        row = name, source.size, source.changed_ns, role, file.digest
        run("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)

    def remove(self, name: str) -> None:
        self._connection.execute("DELETE FROM files WHERE name = ?", (name,))
        self._connection.execute("DELETE FROM sections WHERE file = ?", (name,))

    def count(self) -> int:
        """How many sections there are."""
        return int(self._connection.execute("SELECT count(*) FROM sections").fetchone()[0])

    def count_ever(self) -> int:
        """How many sections have their words in the index, those that have gone included."""
        return self._connection.execute("SELECT max(id) FROM words_docsize").fetchone()[0] or 0

    def is_past_source(self) -> bool:
        """Whether the builder has come to the tests and documents, which it takes last."""
        query = "SELECT 1 FROM files WHERE role > ? LIMIT 1"
        return bool(self._connection.execute(query, (Role.SOURCE,)).fetchall())

    def frequencies(self, terms: Iterable[str]) -> dict[str, int]:
        """In how many sections each of the terms occurs, if in any."""
        query = "SELECT term, doc FROM vocabulary WHERE term = ?"
        return dict(row for term in terms for row in self._connection.execute(query, (term,)))

    def search(self, terms: Iterable[str], limits: Mapping[Role, int]) -> dict[Entry, float]:
        """The best sections of each role that hold any of the terms, with their BM25 scores."""
        query = f"SELECT rowid, -{BM25} FROM words WHERE words MATCH ? ORDER BY 2 DESC LIMIT ?"
        match = " OR ".join(f'"{term}"' for term in terms)  # a stem is only letters and digits
        rows = self._connection.execute(query, (match, 3 * sum(limits.values())))
        left, found = dict(limits), {}
        for id, score in rows.fetchall():
            for entry in self._entries("id = ?", [id]):  # none if the section has gone
                left[entry.role] -= 1
                if left[entry.role] >= 0:
                    found[entry] = score
        return found

    def named(self, names: Sequence[str]) -> list[Entry]:
        marks = ", ".join("?" * len(names))
        return self._entries(f"sections.name IN ({marks}) AND role = 0 LIMIT 2000", names)

    def in_file(self, name: str) -> list[Entry]:
        return self._entries("file = ? ORDER BY first", [name])

    def tests_like(self, word: str) -> list[str]:
        """The test files that have this word in their paths."""
        query = "SELECT name FROM files WHERE role = ? AND instr(lower(name), ?) LIMIT 200"
        return [name for (name,) in self._connection.execute(query, (Role.TEST, word.lower()))]

    def _add(self, name: str, section: Section, text: str) -> None:
        row = name, section.name, section.parent, section.first, section.last, section.is_definition
        added = self._connection.execute("INSERT INTO sections VALUES (NULL,?,?,?,?,?,?)", row)
        # Sorted, so that the text cannot be rebuilt from the positions of its words.
        columns = (section.name, place_of(name, section), text)
        self._connection.execute(
            "INSERT INTO words (rowid, name, place, body) VALUES (?, ?, ?, ?)",
            (added.lastrowid, *(" ".join(sorted(stems(column))) for column in columns)),
        )

    def _entries(self, condition: str, values: Sequence[object]) -> list[Entry]:
        rows = self._connection.execute(f"{ROWS} WHERE {condition}", values)
        found = ((file, role, digest, Section(*rest)) for file, role, digest, *rest in rows)
        return [
            Entry(file, Role.TEST if section.is_inline_test else Role(role), digest, section)
            for file, role, digest, section in found
        ]


def place_of(name: str, section: Section) -> str:
    """The names around a section: its parent, its file and the nearest folders."""
    return " ".join([section.parent, *splitext(name)[0].split("/")[-3:]])


@contextmanager
def opened(address: str) -> Iterator[Database]:
    """Opens the database at an SQLite URI. It never waits for a lock."""
    connection = sqlite3.connect(address, timeout=0, uri=True)
    try:
        yield Database(connection)
    finally:
        connection.close()
