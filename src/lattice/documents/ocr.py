"""Finds the words in a picture with RapidOCR, whichever way up the picture is.

One model finds the lines of text and another reads them. The lines' shapes give the direction of
writing but for a half turn, which is settled by reading the longest lines both ways.
"""

import hashlib
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.resources import files
from math import atan2, degrees, sqrt
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from lattice.documents.layout import Piece
from lattice.documents.layout.pieces import levelled
from lattice.lir.errors import needing_extra
from lattice.text.visible import DOUBT

if TYPE_CHECKING:
    from PIL.Image import Image

_USEFUL_PIXELS = 4_000_000
"""An A4 page has about 200 to the inch at this size, and more are no help."""
_LONGEST_SIDE = 16_000
_PIXELS_TO_FIND_LINES = 1_200_000
_LINE_HEIGHT = 48
"""In pixels, as the reading model takes a line."""
_LONGEST_LINE = 100 * _LINE_HEIGHT
_FONT_SHARE = 0.75
"""Of the height of a line's box, which has a margin."""
_SURE, _LEGIBLE = 0.9, 0.6
_DOUBTFUL_SHARE = 0.25
_FIGURE = re.compile(r"[\w-]?\d(?:\S*\d)?[\w-]?")
"""With its neighbours, each of which may be a sign or a misread digit."""

_THREADS = min(os.cpu_count() or 1, 8)
_ONE_AT_A_TIME = threading.Lock()
_PAGES_REMEMBERED = 100
_RECENT: dict[object, "Scan"] = {}
"""An upload is previewed and then run, and a thread of mails repeats its attachments."""

_Point = tuple[float, float]


class Scan(NamedTuple):
    """What was read on one page."""

    pieces: list[Piece]
    is_doubtful: bool = False

    def warnings(self, page: int) -> list[str]:
        if not self.pieces:
            return [f"page {page} is a picture in which no text could be read"]
        if self.is_doubtful:
            return [f"page {page} is blurred or in a script that OCR lacks; its figures are unsure"]
        return []


class _Line(NamedTuple):
    """One line that OCR read."""

    text: str
    confidence: float
    places: list[float]
    """Of the middle of each character that is not a space, in fractions of the line's length."""
    confidences: list[float]
    """Of each character."""


def require() -> None:
    """Raise ConfigError if OCR is not installed."""
    with needing_extra("ocr", "reading a scan or a photo"):
        import onnxruntime  # noqa: F401
        import rapidocr  # noqa: F401


def useful_scale(width: float, height: float) -> float:
    """Return the scale at which a page of this size has as many pixels as OCR can use."""
    return min(sqrt(_USEFUL_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))


def recognise(picture: "Image", width: float) -> Scan:
    """Read an RGB picture. Places are given in the unit in which the picture is `width` wide."""
    key = hashlib.sha256(picture.tobytes()).digest(), picture.size, width
    with _ONE_AT_A_TIME:
        scan = _RECENT.pop(key, None) or _recognise(picture, width)
        _RECENT[key] = scan
        if len(_RECENT) > _PAGES_REMEMBERED:
            del _RECENT[next(iter(_RECENT))]
    return scan


def _recognise(picture: "Image", width: float) -> Scan:
    boxes = _find_lines(picture)
    if not boxes:
        return Scan([])
    angle = _direction(boxes)
    longest = sorted(boxes, key=lambda box: -_length(_from_top_left(box, angle)))[:3]
    if (upright := _confidence(picture, longest, angle)) < 0.97:
        angle += 180 if _confidence(picture, longest, angle + 180) > upright else 0
    boxes = [_from_top_left(box, angle) for box in boxes]
    with ThreadPoolExecutor(_THREADS) as pool:  # One line is too small to share among threads.
        lines = list(pool.map(partial(_read_line, picture), boxes))
    read = list(zip(boxes, lines, strict=True))
    doubtful = sum(_length(box) for box, line in read if line.confidence < _SURE)
    is_doubtful = doubtful > _DOUBTFUL_SHARE * sum(map(_length, boxes))
    scale = width / picture.width
    pieces: list[Piece] = []
    for box, line in read:
        if line.confidence >= _LEGIBLE:
            level = [levelled(x * scale, y * scale, angle) for x, y in box]
            pieces += (_marked(*each, is_doubtful) for each in _words(line, level, angle))
    return Scan(pieces, is_doubtful)


def _marked(word: Piece, confidences: list[float], is_page_doubtful: bool) -> Piece:
    """Mark a figure that may be misread. On a bad page, the model is sure even of wrong ones."""
    figure = _FIGURE.search(word.text)
    if figure and (is_page_doubtful or min(confidences[slice(*figure.span())]) < _SURE):
        word.text += DOUBT
    return word


@cache
def _engine(threads: int) -> Any:
    """Return RapidOCR, which loads each model when it is first used."""
    from rapidocr import RapidOCR

    # Given the paths of the models in its wheel, RapidOCR has nothing to download.
    models = files("rapidocr") / "models"
    settings = {
        "EngineConfig.onnxruntime.intra_op_num_threads": threads,
        "Global.log_level": "critical",
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Global.return_word_box": True,
        "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
        "Det.limit_type": "max",
        "Det.limit_side_len": _LONGEST_SIDE,
        "Det.max_candidates": 5000,
        "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
        "Rec.rec_img_shape": [3, _LINE_HEIGHT, _LINE_HEIGHT],
    }
    return RapidOCR(params=settings)


def _find_lines(picture: "Image") -> list[list[_Point]]:
    """Return the four corners of each line, clockwise."""
    scale = min(sqrt(_PIXELS_TO_FIND_LINES / (picture.width * picture.height)), 2)
    across, down = (max(round(side * scale / 32), 1) * 32 for side in picture.size)
    found = _engine(_THREADS)(picture.resize((across, down)), use_cls=False, use_rec=False).boxes
    to_x, to_y = picture.width / across, picture.height / down
    boxes = [] if found is None else found.tolist()
    return [[(x * to_x, y * to_y) for x, y in box] for box in boxes]


def _direction(boxes: list[list[_Point]]) -> float:
    """Return the angle that the lines lie at: their median by length, from -45 to 135 degrees."""
    sides = []
    for box in boxes:
        (x, y), (to_x, to_y) = side = max(box[:2], box[1:3], key=_length)
        sides.append(((degrees(atan2(to_y - y, to_x - x)) + 45) % 180 - 45, _length(side)))
    rest = sum(length for _, length in sides) / 2
    return next(angle for angle, length in sorted(sides) if (rest := rest - length) <= 0)


def _length(points: list[_Point]) -> float:
    return abs(complex(*points[1]) - complex(*points[0]))


def _from_top_left(box: list[_Point], angle: float) -> list[_Point]:
    first = min(range(4), key=lambda corner: sum(levelled(*box[corner], angle)))
    return box[first:] + box[:first]


def _confidence(picture: "Image", boxes: list[list[_Point]], angle: float) -> float:
    return fmean(_read_line(picture, _from_top_left(box, angle)).confidence for box in boxes)


def _read_line(picture: "Image", box: list[_Point]) -> _Line:
    import numpy as np
    from PIL.Image import Resampling, Transform

    size = max(round(_length(box)), 1), max(round(_length(box[1:])), 1)
    corners = [value for corner in (0, 3, 2, 1) for value in box[corner]]
    cut = picture.transform(size, Transform.QUAD, corners, Resampling.BICUBIC, fillcolor="white")
    length = min(max(_LINE_HEIGHT * size[0] // size[1], 8), _LONGEST_LINE)
    read = _engine(1).recognize_txt([np.asarray(cut.resize((length, _LINE_HEIGHT)))[..., ::-1]])
    (steps,) = read.word_results
    places = [(step + 0.5) / steps.line_txt_len for word in steps.word_cols for step in word]
    return _Line(read.txts[0], read.scores[0], places, steps.confs)


def _words(line: _Line, box: list[_Point], angle: float) -> Iterator[tuple[Piece, list[float]]]:
    """Divide a line at its spaces and wide gaps, into words and their characters' confidences."""
    left, right = (box[0][0] + box[3][0]) / 2, (box[1][0] + box[2][0]) / 2
    middle = fmean(y for _, y in box)
    size = max(_FONT_SHARE * _length(box[1:]), 0.1)
    xs = iter(left + (right - left) * place for place in line.places)
    words: list[Piece] = []
    confidences: list[list[float]] = []
    for match in re.finditer(r"\S", line.text):
        x = next(xs)
        half = size * (0.5 if match[0] >= "\u2e80" else 0.3)
        is_spaced = line.text[match.start() - 1 : match.start()].isspace()
        if words and not is_spaced and x - half - words[-1].right < size:
            words[-1].text += match[0]
            words[-1].right = x + half
        else:
            top, bottom = middle - size / 2, middle + size / 2
            words.append(Piece(match[0], x - half, top, x + half, bottom, angle, is_spaced))
            confidences.append([])
        confidences[-1].append(line.confidences[match.start()])
    return zip(words, confidences, strict=True)
