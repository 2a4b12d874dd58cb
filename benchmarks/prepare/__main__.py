"""Fill the data folder. benchmarks/README.md says what to download for each part. A part that exists is left alone."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.prepare import converting, recording

# Each part is a folder. These read the downloads.
CONVERTED = {
    "adult": converting.adult,
    "tv_news": converting.tv_news,
    "sst2": converting.sst2,
    "cola": converting.cola,
    "cifar10": converting.cifar10,
    "mnist": converting.mnist,
    "california_housing": converting.california_housing,
    "nhanes1": converting.nhanes,
    "hotpotqa": converting.hotpotqa,
    "photos": converting.photos,
    "games/plain": converting.shapiq_games,
}
# These read the parts above, and run models.
RECORDED = {"games/perturbed": recording.perturbed_games, "games/context": recording.context_games}


def write_whole(write: Callable[[Path], None], folder: Path) -> None:
    """The folder appears only when it is complete, so that an interrupted part is made again."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        write(draft)
        draft.rename(folder)


def main(arguments: list[str] | None = None) -> int:
    parts = [*CONVERTED, *RECORDED]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.prepare", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; default: all")
    parser.add_argument("--downloads", type=Path, default=Path("downloads"), help="the publishers' files, unpacked")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder to fill")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")

    writers = {name: partial(convert, options.downloads) for name, convert in CONVERTED.items()}
    writers |= {name: partial(record, options.data) for name, record in RECORDED.items()}
    status = 0
    for name in sorted(options.parts or parts, key=parts.index):
        folder = options.data / name
        if folder.exists():
            print(f"{folder} is there already.")
            continue
        try:
            write_whole(writers[name], folder)
        except FileNotFoundError as error:
            print(f"{name} needs {error.filename}. benchmarks/README.md says how to get it.", file=sys.stderr)
            status = 1
        else:
            print(f"Wrote {folder}.", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
