"""A harness's folder and its harness.toml."""

from __future__ import annotations

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from lorimer.candidates import Files
from lorimer.errors import InputError
from lorimer.parsing import parse_toml, validate
from lorimer.rollout.folder import read_files
from lorimer.store import is_run

CONFIG = "harness.toml"


class HarnessConfig(BaseModel):
    command: str = Field(min_length=1)
    setup: str | None = None
    editable: tuple[str, ...] = ("*",)
    place: Literal["inside", "beside"] = "inside"
    network: bool = False
    env: tuple[str, ...] | dict[str, str] = ()
    """Names to pass in from Lorimer's environment, which are treated as secrets, or a table of plain values."""
    mounts: tuple[str, ...] = ()

    @classmethod
    def of(cls, files: Files) -> HarnessConfig:
        return validate(cls, parse_toml(files[CONFIG].data, CONFIG), CONFIG)

    def may_edit(self, path: str) -> bool:
        """`*` also matches `/`, and a folder's name covers all that is in it."""
        globs = [glob.removeprefix("./").rstrip("/") for glob in self.editable]
        forms = (form for glob in globs for form in (glob, f"{glob}/*", glob.replace("**/", "")))
        return path != CONFIG and any(fnmatchcase(path, form) for form in forms)

    def secrets(self) -> dict[str, str]:
        names = () if isinstance(self.env, dict) else self.env
        for name in names:
            if name not in os.environ:
                raise InputError(f"{CONFIG}: env names {name}, which is not set. Set it, or take it off the list.")
        return {name: os.environ[name] for name in names}

    def environment(self) -> dict[str, str]:
        return self.env if isinstance(self.env, dict) else self.secrets()

    def mounted(self) -> dict[str, Path]:
        paths = [Path(mount).expanduser() for mount in self.mounts]
        for path in paths:
            if not path.is_absolute() or not path.exists():
                raise InputError(f"{CONFIG}: mounts lists {path}, which is not an absolute path that exists. Fix it.")
        return {str(path): path for path in paths}


def read_harness(folder: Path, private: Sequence[Path] = ()) -> Files:
    """Leaves out the private paths, run folders, `.env` files, installed packages and git history."""
    if not (folder / CONFIG).is_file():
        raise InputError(
            f"{folder}: there is no {CONFIG} in it. Run `lorimer init DIR` for a new harness, "
            f'or add a {CONFIG} with a line such as command = "python3 $LORIMER_HARNESS/main.py".'
        )
    left_out = {path.resolve() for path in private}

    def skip(path: Path) -> bool:
        return (
            path in left_out
            or path.name in (".envrc", "node_modules", "lorimer.toml")
            or path.name.startswith(".env.")
            or path.name.endswith(".env")
            or (path.is_dir() and (is_run(path) or (path / "pyvenv.cfg").exists()))
        )

    files = read_files(folder.resolve(), skip)
    HarnessConfig.of(files)
    return files
