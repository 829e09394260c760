"""The process that brings an index up to date. It may be killed at any moment."""

import fcntl
import os
import sqlite3
import sys
import time
from itertools import islice
from pathlib import Path

import msgspec

from vivace.permissions.file_judge import FileJudge
from vivace.permissions.judge import RuleBook
from vivace.permissions.rules import Rules
from vivace.shortcuts.index.cache import Cache
from vivace.shortcuts.index.database import is_damage, opened
from vivace.shortcuts.index.order import Order
from vivace.shortcuts.index.sources import left_out_by, walk
from vivace.workspace.file_filter import FileFilter
from vivace.workspace.folders import Workspace

NICENESS = 10
MAX_ENTRIES, MAX_FILES = 500_000, 20_000
BATCH_FILES = 1_000  # sorted, so that source is indexed before tests and documents
COMMIT_S = 0.1
CLOCK_SLACK_NS = 20_000_000  # files are stamped by a coarser clock


def main() -> None:
    os.nice(NICENESS)
    order = msgspec.json.decode(sys.argv[1], type=Order)
    cache = Cache(Path(order.cache))
    with cache.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # if it fails, another is at work
        try:
            build(order, cache)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            cache.discard()
            build(order, cache)
    cache.prune_others()


def build(order: Order, cache: Cache) -> None:
    began_ns, root = time.time_ns() - CLOCK_SLACK_NS, Path(order.root)
    _discard_if_worn(cache)
    entries = islice(walk(root, left_out_by(_rules(order))), MAX_ENTRIES)
    sources = islice(filter(None, entries), MAX_FILES)
    with opened(cache.database.as_uri()) as database:
        database.create()
        gone, committed = database.sources(), time.monotonic()
        while batch := list(islice(sources, BATCH_FILES)):
            for source in sorted(batch, key=lambda source: source.role):
                if gone.pop(source.name, None) != source:
                    database.put(root, source)
                if time.monotonic() - committed > COMMIT_S:
                    database.commit()
                    committed = time.monotonic()
        for name in gone:
            database.remove(name)
        database.commit()
    cache.stamp.touch()
    os.utime(cache.stamp, ns=(began_ns, began_ns))


def _discard_if_worn(cache: Cache) -> None:
    """Starts afresh once most of the stored words are those of sections that have gone."""
    with opened(cache.database.as_uri()) as database:
        database.create()
        is_worn = database.count_ever() > 2 * database.count()
    if is_worn:
        cache.discard()


def _rules(order: Order) -> FileFilter:
    workspace = Workspace(Path(order.root), agent_ignores=order.agent_ignores)
    none = Rules((), workspace.root, is_restriction=False)
    book = RuleBook(none, none, Rules(order.restrictions, workspace.root, is_restriction=True))
    return FileFilter(workspace, FileJudge(workspace, book, ()).hides, workspace.root)
