"""Importing what an extra installs, with an error that says how to get it."""

import importlib.util
import json
import re
from types import ModuleType


class MissingExtraError(ImportError):
    """A feature needs an extra that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        missing = str(error.name or module).partition(".")[0]
        raise MissingExtraError(
            f"This needs {missing}, which comes with the extra '{extra}'. {_how_to_install(extra)}", name=missing
        ) from error


def require_extra(package: str, extra: str) -> None:
    """Fail as `import_extra` would, without the time that importing the package takes."""
    if importlib.util.find_spec(package) is None:
        import_extra(package, extra)


def _how_to_install(extra: str) -> str:
    """The command takes interplay from where it came before, since its bare name would find another package on PyPI."""
    origin = _origin()
    url = origin.get("url", "")
    if "vcs_info" in origin:
        url = url.replace("file:///", "file://localhost/", 1)  # pip 23 refuses a repository's URL that has no host.
        url = f"{origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
    # A shell reads these characters even between double quotes.
    if not url or "subdirectory" in origin or re.search(r'["$`\\!]', url):
        return f'In a clone of interplay, run: pip install ".[{extra}]"'
    if origin.get("dir_info", {}).get("editable"):
        return f'Install it with: pip install --editable "{url}[{extra}]"'
    return f'Install it with: pip install "interplay[{extra}] @ {url}"'


def _origin() -> dict:
    """What the installer recorded of the path or the URL that it was given (PEP 610)."""
    from importlib import metadata

    try:
        return json.loads(metadata.distribution("interplay").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return {}
