"""Starting up, in fresh processes."""

import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import seconds, share


def _python(*arguments: str, repeats: int = 5) -> float:
    return seconds(lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), repeats)


def run(shared: Path):
    pandas = _python("-c", "import pandas")
    yield share("import interplay, against import pandas", _python("-c", "import interplay"), pandas, "1 at most")
    yield share("interplay --help, against import pandas", _python("-m", "interplay", "--help"), pandas, "1 at most")
