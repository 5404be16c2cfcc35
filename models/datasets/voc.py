"""Pascal VOC: one XML file for each photo, in `Annotations` or beside it."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from models.datasets.photo import Collector, Label
from models.datasets.splits import choose_part, split_folders
from models.errors import InputError
from models.files import files_under
from models.pictures.decoding import SUFFIXES


def read(folder: Path, split: str, into: Collector) -> None:
    files = [file for part in split_folders(folder, split) for file in files_under(part, {".xml"})]
    lists = (each for each in files_under(folder, {".txt"}) if each.match("ImageSets/Main/*"))
    if chosen := choose_part(lists, split):
        files = []
    for listing in chosen:
        with into.reading(listing):
            names = filter(None, map(str.strip, listing.read_text("utf-8-sig").splitlines()))
            files += [listing.parents[2] / "Annotations" / f"{name}.xml" for name in names]

    photos: dict[str, list[Path]] = {}
    for path in files_under(folder, SUFFIXES):
        photos.setdefault(path.stem, []).append(path)
    for file in files:
        with into.reading(file):
            root = ElementTree.parse(file).getroot()
            stated = PureWindowsPath(root.findtext("filename", "").strip()).stem
            path = _nearest(file, photos.get(file.stem) or photos.get(stated) or [])
            width, height = (float(root.findtext(f"size/{n}") or 0) for n in ("width", "height"))
            into.add(path, map(_label, root.findall("object")), (int(width), int(height)))


def _nearest(file: Path, candidates: list[Path]) -> Path:
    """Choose among photos of one name: segmentation masks and other splits can share it."""
    homes = file.parent, file.parent.parent / "JPEGImages"
    candidates = [path for path in candidates if path.parent in homes] or candidates
    if len(candidates) != 1:
        raise InputError(f"expected one photo named {file.stem}, found {len(candidates)}")
    return candidates[0]


def _label(node: ElementTree.Element) -> Label:
    x1, y1, x2, y2 = (float(_text(node, f"bndbox/{n}")) for n in ("xmin", "ymin", "xmax", "ymax"))
    if x2 < x1 or y2 < y1:
        raise InputError(f"the box {x1:g}, {y1:g}, {x2:g}, {y2:g} has a maximum below its minimum")
    difficult = node.findtext("difficult", "").strip().lower() in ("1", "true")
    # VOC counts pixels from 1, and includes both ends.
    return Label(_text(node, "name"), (x1 - 1, y1 - 1, x2, y2), difficult)


def _text(node: ElementTree.Element, tag: str) -> str:
    if not (text := node.findtext(tag)):
        raise KeyError(tag)
    return text
