"""Pascal VOC: one XML file for each photo, in `Annotations` or beside it."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from models.datasets.collector import Collector, Label
from models.datasets.finder import Finder
from models.datasets.splits import choose_part, split_folders
from models.errors import InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES

# How CVAT and Label Studio sign their files. Both give a box's edges, counted from 0.
FROM_ZERO = {"source/annotation": "Unknown", "owner/name": "Label Studio"}


def read(folder: Path, images: Path | None, split: str, into: Collector) -> None:
    photos: dict[str, list[Path]] = {}
    for path in files_under(images or folder, SUFFIXES):
        photos.setdefault(path.stem, []).append(path)
    for file in _part(folder, split, into):
        with into.reading(file):
            root = _parse(file)
            stated = PureWindowsPath(root.findtext("filename", "").strip()).stem
            path = _nearest(file, photos.get(file.stem) or photos.get(stated) or [])
            size = _number(root, "size/width", "0"), _number(root, "size/height", "0")
            from_zero = any(root.findtext(tag) == mark for tag, mark in FROM_ZERO.items())
            into.add(path, [_label(node, from_zero) for node in root.findall("object")], size)


def _part(folder: Path, split: str, into: Collector) -> list[Path]:
    """Return the XML files of a split: by the lists in ImageSets/Main, or else by subfolder."""
    texts = files_under(folder, {".txt"})
    lists = (each for each in texts if Path(str(each).lower()).match("imagesets/main/*"))
    if not (chosen := choose_part(lists, split)):
        parts = split_folders(folder, split)
        return [file for part in parts for file in files_under(part, {".xml"})]
    files, finder = [], Finder(folder)
    for listing in chosen:
        with into.reading(listing):
            for name in filter(None, map(str.strip, listing.read_text("utf-8-sig").splitlines())):
                file = listing.parents[2] / "Annotations" / f"{name}.xml"
                files.append(finder.existing(file) or file)
    return list(dict.fromkeys(files))


def _parse(file: Path) -> ElementTree.Element:
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"this is not XML, or it is cut short ({error})") from error
    if root.tag.lower() != "annotation":
        raise InputError(f"this is not Pascal VOC, which starts with <annotation>: <{root.tag}>")
    return root


def _nearest(file: Path, candidates: list[Path]) -> Path:
    """Choose among photos of one name: masks, other splits and other subfolders can share it."""
    mirrored = Path(*("JPEGImages" if step == "Annotations" else step for step in file.parts))
    homes = file.parent, mirrored.parent, file.parent.parent / "JPEGImages"
    candidates = [path for path in candidates if path.parent in homes] or candidates
    if len(candidates) != 1:
        raise InputError(f"expected one photo named {file.stem}, found {len(candidates)}")
    return candidates[0]


def _label(node: ElementTree.Element, from_zero: bool) -> Label:
    x1, y1, x2, y2 = (_number(node, f"bndbox/{n}") for n in ("xmin", "ymin", "xmax", "ymax"))
    if x2 < x1 or y2 < y1:
        raise InputError(f"the box {x1:g}, {y1:g}, {x2:g}, {y2:g} has a maximum below its minimum")
    difficult = node.findtext("difficult", "").strip().lower() in ("1", "true")
    # VOC itself counts pixels from 1, and includes both ends.
    first = 0 if from_zero else 1
    return Label(_text(node, "name"), (x1 - first, y1 - first, x2, y2), difficult)


def _number(node: ElementTree.Element, tag: str, default: str = "") -> float:
    text = _text(node, tag, default)
    try:
        return float(text)
    except ValueError:
        raise InputError(f"<{tag}> must be a number, got {text[:40]!r}") from None


def _text(node: ElementTree.Element, tag: str, default: str = "") -> str:
    if not (text := node.findtext(tag, "").strip() or default):
        raise InputError(f"an object has no <{tag}>")
    return text
