"""What a saved result or run says through the public attributes that every release has.

`python -m tests.saved.readings PATH...` adds to `readings.json` what the installed release reads in these files. That
is done once for each, with the release that wrote it, so a later one cannot come to read it otherwise unnoticed.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import interplay as ip

SAVED = Path(__file__).parent
READINGS = SAVED / "readings.json"
_FIGURES = "prediction baseline fidelity churn residual masks calls change deletion_area insertion_area".split()  # noqa: SIM905


def rows_of(frame, *columns):
    """Keyed by their players and kind, since the order of equal effects means nothing."""
    return {
        f"{column} of {list(row['players'])} {row.get('kind', '')}".strip(): row[column]
        for row in frame.to_dict("records")
        for column in columns
    }


def within(prefix, figures):
    return {f"{prefix}: {name}": value for name, value in figures.items()}


def read(saved):
    """A flat mapping from names to numbers and texts."""
    if isinstance(saved, ip.Run):
        figures = within("first", read(saved[0])) | within("last", read(saved[len(saved) - 1]))
        effects = saved.effects(saved[0].players[:1]).effect
        return figures | {"inputs": len(saved), "effects of the first player": effects.abs().sum()}
    if isinstance(saved, Mapping):
        return {name: value for target in saved for name, value in within(target, read(saved[target])).items()}
    if isinstance(saved, ip.Stability):
        return read(saved.explanation) | {"joint": saved.joint.ood_ratio, "rerun": saved.rerun.ood_ratio}
    figures = {name: getattr(saved, name) for name in _FIGURES if getattr(saved, name, None) is not None}
    if isinstance(saved, ip.Comparison):
        return figures | rows_of(saved.terms, "before", "after")
    if isinstance(saved, ip.Faithfulness):
        return figures
    figures |= {"target": str(saved.facts.target), "score": saved.facts.score}
    return figures | rows_of(saved.terms, "effect") | within("total", dict(enumerate(saved.totals)))


def open_saved(path):
    return ip.Run(path) if path.is_dir() else ip.load(path)


if __name__ == "__main__":
    readings = json.loads(READINGS.read_text()) if READINGS.exists() else {}
    for path in map(Path, sys.argv[1:]):
        readings.setdefault(path.resolve().relative_to(SAVED.resolve()).as_posix(), read(open_saved(path)))
    lines = [f"{json.dumps(name)}: {json.dumps(readings[name], ensure_ascii=False)}" for name in sorted(readings)]
    READINGS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
