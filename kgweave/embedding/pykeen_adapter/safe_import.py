"""Import PyKEEN even if the home directory is read-only."""

import os
import tempfile
from importlib import import_module
from pathlib import Path


def import_pykeen() -> None:
    """Import PyKEEN. Call this before importing any module that imports it.

    On import, PyKEEN has pystow create directories in the home directory, and fails if it cannot.
    kgweave stores nothing in them, so a temporary directory can replace an unwritable home.
    """
    home = Path.home()
    if "PYSTOW_HOME" in os.environ or (home.is_dir() and os.access(home, os.W_OK)):
        import_module("pykeen.models")
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["PYSTOW_HOME"] = temporary_directory
        try:
            import_module("pykeen.models")
        finally:
            del os.environ["PYSTOW_HOME"]
