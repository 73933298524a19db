"""Where everything untrusted runs. Nothing here has an unsandboxed fallback."""

from lorimer.sandbox.bubblewrap import HOME, WORKDIR, Box
from lorimer.sandbox.folders import scratch
from lorimer.sandbox.process import Finished, Process, has_overlays, require_sandbox, run
from lorimer.sandbox.shell import Shell

__all__ = [
    "HOME",
    "WORKDIR",
    "Box",
    "Finished",
    "Process",
    "Shell",
    "has_overlays",
    "require_sandbox",
    "run",
    "scratch",
]
