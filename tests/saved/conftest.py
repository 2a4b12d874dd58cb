import sys

import pytest

from interplay.core.identity import content

# Since format 2 a model is known by its bytecode and its libraries' versions. These are the ones that wrote the files.
WRITTEN_WITH = {"numpy": "2.4.6", "pandas": "3.1.2", "scipy": "1.17.1", "sklearn": "1.9.1", "torch": "2.13.0+cpu"}


@pytest.fixture
def _as_when_written(request, monkeypatch):
    """Make the models count as the ones that wrote the files, whichever libraries are installed now."""
    folder = request.node.callspec.params.get("folder")
    if sys.version_info[:2] != (3, 11) and (folder is None or folder.name != "format_1"):
        pytest.skip("needs the bytecode of Python 3.11")
    installed = content._package_version
    monkeypatch.setattr(content, "_package_version", lambda package: WRITTEN_WITH.get(package) or installed(package))
