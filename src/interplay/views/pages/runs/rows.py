"""The inputs that a run's page can open, each with its whole explanation in words."""

import base64
import io

import numpy as np

from interplay.results.formatting import NOT_MEASURED
from interplay.results.result import Result
from interplay.views import formatting, layout
from interplay.views.story import MEANINGS, Entry, Piece, Story
from interplay.views.story.legend import legend_of

_EXCERPT_LENGTH = 120
_MAX_TEXT_LENGTH = 20_000
_THUMBNAIL_SIZE = 320  # pixels
_THUMBNAIL_QUALITY = 70


def listed_row(story: Story) -> dict[str, object]:
    """What lists and charts say of an input before it is opened."""
    result = story.result
    answer = result.facts.answer
    words = " ".join(result.facts.texts) if answer is None else answer.question
    fidelity = getattr(result, "fidelity", None)
    return {
        "heading": story.heading,
        "excerpt": formatting.printable(formatting.shortened(" ".join(words.split()), _EXCERPT_LENGTH)),
        "score": result.prediction,
        "fidelity": fidelity,
        "fidelityText": NOT_MEASURED if fidelity is None else formatting.percent(fidelity),
    }


def row_story(story: Story) -> dict[str, object]:
    """An input's whole explanation. A line is its text, its figure, and its value as a share of the largest effect."""
    result = story.result
    scale = result.effect_scale

    def line(text: str, effect: float, margin: float = 0) -> tuple[str, str, float]:
        figure = f"{formatting.signed(effect, scale)} {formatting.margin(margin, scale)}".rstrip()
        return text, figure, round(effect / (scale or 1), 3)

    def piece_line(piece: Piece) -> tuple[str, str, float]:
        if piece.interaction is None:
            return line(piece.label, piece.effect)
        return line(f"{piece.label}: its share of {formatting.signed(piece.interaction.effect, scale)}", piece.effect)

    def total(entry: Entry) -> tuple[object, object]:
        pieces = list(map(piece_line, entry.pieces)) if entry.is_split else []
        return line(entry.label, entry.total, entry.margin), pieces

    relations = dict.fromkeys(each.relation for each in story.interactions)
    return {
        "texts": [formatting.prose(formatting.shortened(text, _MAX_TEXT_LENGTH)) for text in _texts(result)],
        "picture": _picture(result) if result.facts.picture else None,
        "sentences": story.sentences[1:],
        "legend": " ".join(legend_of(result)),
        "totals": list(map(total, story.entries)),
        "interactions": [
            line(f"{each.label}: {each.relation}", each.effect, each.margin) for each in story.interactions
        ],
        "notes": [
            *(f"{relation.capitalize()}: {MEANINGS[relation]}." for relation in relations),
            *map(formatting.printable, result.notes),
        ],
    }


def _texts(result: Result) -> list[str]:
    answer = result.facts.answer
    if answer is None:
        return list(result.facts.texts)
    parts = [f"{passage.part}: {passage.text}" for passage in answer.passages]
    return ["\n".join(parts), *([f"Question: {answer.question}"] if answer.question else []), f"Answer: {answer.text}"]


def _picture(result: Result) -> dict[str, object]:
    """A small copy with the regions' borders, and where each one's number goes, in percent from the top left."""
    from PIL import Image
    from scipy.ndimage import distance_transform_edt

    pixels, owners = layout.picture(result)
    zoom = _THUMBNAIL_SIZE / max(owners.shape)
    height, width = (max(round(zoom * side), 1) for side in owners.shape)
    small = np.array(Image.fromarray(pixels).convert("RGB").resize((width, height)))
    owners = owners[np.ix_(np.arange(height) * owners.shape[0] // height, np.arange(width) * owners.shape[1] // width)]
    is_border = (owners != np.roll(owners, 1, axis=0)) | (owners != np.roll(owners, 1, axis=1))
    small[is_border] = 255
    # A number goes deepest inside its region, since the centre of a bent one may lie outside it.
    depths = distance_transform_edt(np.pad(~is_border, 1))[1:-1, 1:-1]
    names = formatting.names(result)
    regions = []
    for player in np.unique(owners[owners >= 0]).tolist():
        top, left = divmod(int(np.argmax(np.where(owners == player, depths, -1))), width)
        regions.append((names[player].removeprefix("region "), round(100 * left / width), round(100 * top / height)))
    file = io.BytesIO()
    Image.fromarray(small).save(file, "JPEG", quality=_THUMBNAIL_QUALITY)
    return {"source": "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode(), "regions": regions}
