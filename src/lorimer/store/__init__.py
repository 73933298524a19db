"""Keeps a run, in its folder or in memory."""

from lorimer.store.database import FolderStore, is_run
from lorimer.store.memory import Store

__all__ = ["FolderStore", "Store", "is_run"]
