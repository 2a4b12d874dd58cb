"""Citations as a frame."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from interplay.results.citations import Citation

_COLUMNS = ["text", "start", "end", "verdict", "direction", "kind", "players", "indices", "effect"]


def citation_table(citations: Iterable["Citation"]) -> "pd.DataFrame":
    """One row for each source, for or against. A sentence that has neither gets one row without an effect."""
    import pandas as pd

    rows: list[tuple[object, ...]] = []
    for citation in citations:
        subject = (citation.text, *citation.span, citation.verdict)
        for direction, sources in ("for", citation.sources), ("against", citation.against):
            rows += [(*subject, direction, each.kind, each.parts, each.indices, each.effect) for each in sources]
        if not citation.sources and not citation.against:
            rows.append((*subject, "", "", (), (), math.nan))
    return pd.DataFrame(rows, columns=_COLUMNS)
