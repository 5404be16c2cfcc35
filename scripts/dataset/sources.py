"""Where the photos and their boxes come from. docs/model-card.md states the terms of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

from scripts.dataset.annotations import (
    CAR,
    PEDESTRIAN,
    RIDER,
    VEHICLE,
    Annotation,
    read_voc,
    read_yolo,
)
from scripts.dataset.clones import Files


@dataclass(frozen=True)
class Source:
    """Photos whose stems match `names`, with their files of the same stem among `labels`.

    Attributes:
        group: the start of its photos' names. Sources of one group may hold the same photo.
        every: keep one photo in this many, of footage or of a set that is slow to label.
        crowd: a photo with this many boxes may omit others, so the teacher looks at it.
        stretched: whether its photos were made square.
    """

    group: str
    photos: Files
    labels: Files | None = None
    read: Callable[[bytes], list[Annotation]] = read_voc
    names: str = ".*"
    every: int = 1
    crowd: int = 0
    stretched: bool = False


def stem(path: str) -> str:
    """Name a photo or its labels, less what COCO 2014 puts before an id and Roboflow after it."""
    return re.sub(r"^COCO_\w+2014_|_(jpe?g|png)\.rf\..*", "", PurePosixPath(path).stem)


COCO_LABELS = Files(
    "insigh1/Interactive_ABCs_with_American_Sign_Language_using_Yolov5",
    "a10d74895e53bce566d575cfd0c8a5614800e2db",
    "coco/labels/train2017/*.txt",
)
COCO_VAL_LABELS = COCO_LABELS._replace(pattern="coco/labels/val2017/*.txt")
COCO_VAL = Files(
    "minto5z/coco_yolo", "4715f5ca05a6ffc148d4c4e5b0a131663655f2be", "coco/images/*.jpg"
)
_coco = partial(
    Source,
    "coco",
    labels=COCO_LABELS,
    read=partial(read_yolo, names={0: PEDESTRIAN, 2: CAR}),
    crowd=12,  # COCO boxes about so many. The rest are a crowd region, which this copy lacks.
)
_voc = partial(Source, "voc", crowd=3)


def _voc_folder(repository: str, commit: str, folder: str) -> Source:
    photos, labels = (Files(repository, commit, f"{folder}*.{each}") for each in ("jpg", "xml"))
    return _voc(photos, labels)


def _roboflow(group: str, files: Files, classes: dict[int, str]) -> Callable[..., Source]:
    labels = files._replace(pattern=files.pattern.replace("images/*.jpg", "labels/*.txt"))
    return partial(Source, group, files, labels, partial(read_yolo, names=classes))


_mauritius = _roboflow(
    "mauritius",
    Files(
        "KoalaaDev/TrafficWatch",
        "3994986ed9c4498db6fff98155e21d7539f2276c",
        "datasets/*/images/*.jpg",
    ),
    {0: PEDESTRIAN, 5: VEHICLE},
)
_highways = _roboflow(
    "highways",
    Files(
        "Sarthak-Kumar21/Traffic_object_detection",
        "d601851379ac59c0acb3c0833cc3460a54f54532",
        "Vehicle_Detection_Image_Dataset/*/images/*.jpg",
    ),
    {0: VEHICLE},
)
_junctions = _roboflow(
    "junctions",
    Files(
        "tamaturgo/intelligent_transportation_system_ModelML",
        "78c781bed360af46e7042bb3a3716b8fac6334af",
        "datasets/Manaus_traffic-4/*/images/*.jpg",
    ),
    {0: RIDER, 1: CAR, 2: RIDER, 3: PEDESTRIAN},
)

# A photo that several hold is taken from the first, so full-size copies lead.
TRAINING = (
    _coco(COCO_VAL, labels=COCO_VAL_LABELS, names=r".*[0-4]"),
    *(
        _coco(Files(*each))
        for each in (
            (
                "mchoccie/DeepDataMiningLearning",
                "13136af80a7d3fc5eb26559bb52ae7d07143737a",
                "data/images/*.jpg",
            ),
            (
                "Cheng0829/YOLOv5-Segmentation-Car-Person",
                "9657652ee5407cd9ffb5e0f5fe9e89ed3b7ba00c",
                "coco128/*.jpg",
            ),
            ("jiangkx/ATSS", "d61fd19069317cf5d040a1a21dc07b3b379b1f6b", "data/coco/*.jpg"),
            (
                "Obmutescence/COCO-MINI",
                "644f29e7c1d2eefd9c4412d39bc5b0ee6fd0afd4",
                "train2017/*.jpg",
            ),
            ("zzowenzz/COCO_Tiny", "e7a689f7d6d1a1908df287c3e79eccdadfdba1fe", "train2017/*.jpg"),
            ("zhaow32/HiDDeN", "e2775eb011aa7f35fc705731cffce9bb068c66ed", "train2014/*.jpg"),
            (
                "ChingSsuyuan/2TxT_AI",
                "cb0c0b430b616e27c146e40a67a95356e84e15a9",
                "coco_image_title_data/*.jpg",
            ),
            (
                "protocolog/SabMohMaayaHai",
                "410b7aef2b21da1f2d396c6d74853bd5b38f8df6",
                "[cr][oc][cv]*.jpg",
            ),
            (
                "developer0hye/COCO128",
                "47a3de30aaf7ad1c02105bd80598fb03ac0d0789",
                "train2017/*.jpg",
            ),
        )
    ),
    _coco(
        Files(
            "nsimsiri/Image-Captioning",
            "ff2c6b7242e3aedc808e64ce2c879d9e2319538e",
            "data/*resized2014/*.jpg",
        ),
        stretched=True,
    ),
    _voc_folder(
        "shashank790/cs190i-assgn1", "33f2dd8afd8ab1666a698891f72ad946485ce491", "VOC2007/"
    ),
    _voc_folder("aivyh123/voc2012", "fb24e532d6bcfa7481c1364741c8208a4cdb02c8", "my_VOC2012/"),
    _voc(
        Files(
            "BradRobin/Car-detection-neural-network",
            "b66ac6c5ea66444165237df5c8d16d0c52f2f586",
            "data/*/images/20??_??????.jpg",
        ),
        Files(
            "chenyicai-0611/yolov5-PASCAL-VOC",
            "80e4f39ee5894f965f76b674d2d7fa71343bb7fc",
            "VOCdevkit/VOC2012/Annotations/*.xml",
        ),
    ),
    *(
        Source("openimages", Files(*each))
        for each in (
            (
                "Jitesh17/openimages-personcar-localize_and_classify",
                "3b7ac13b1c00d2106a112ea9c81ec2f966cbfe7c",
                "data/images_val/*.jpg",
            ),
            (
                "Ashu1631-web/yolov8-object-detection",
                "d14d28214c533a37fa0ce50d72f119e6c0fcc538",
                "data/*/images/*.jpg",
            ),
        )
    ),
    *(
        Source("openimages", Files(*each), names="[0-9a-f]{16}")
        for each in (
            (
                "ela2002/TrafficViolationDetectionProject",
                "701635ee52fd2b6c304c106c426c7e90c42443f4",
                "*.jpg",
            ),
            (
                "Jacob-Pitsenberger/Custom-Vehicle-License-Plate-Detector-ANPR",
                "47fd8b80088a0db9342d6b99065b7bce32b4080f",
                "data/*/images/*.jpg",
            ),
            (
                "emmerojhepsiba/intelligent-traffic-management-system",
                "d7797bbb505347d928cb72c17cccce9198800f0b",
                "ambulance_dataset/*/images/*.jpg",
            ),
        )
    ),
    Source(
        "genome",
        Files("shin-ee-chen/BLA", "f142bf2bd06d1f9fdf458be76a85233a232872f0", "images/*.jpg"),
    ),
    Source(
        "voc",
        Files(
            "fatemaker254/Proxomity_Detection",
            "e01b9ee7755f0e9c76e846504c0703b861ab6d42",
            "dataset/*/images/VOC2010_*.jpg",
        ),
    ),
    Source(
        "dhaka",
        Files(
            "FRYEL/Autonome-Fahrzeugszenen-Segmentierung",
            "81e95a6552cac4cf08153b0e14234e6b0b2891d2",
            "traffic_data/[tv]*/images/*.jpg",
        ),
    ),
    _mauritius(names="(terrerouge|yt-).*", every=4),
    _highways(names=r"\d+_mp4.*", every=2),
    Source(
        "dashcam",
        Files(
            "RobertLucian/license-plate-dataset",
            "f00f309e4564e7f386fd7641569d861e2910d65f",
            "dataset/*.jpg",
        ),
        every=3,
    ),
    # Its own boxes are loose and leave people out, so only the teacher's are used.
    Source(
        "nepal",
        Files(
            "Anuptechh/BCA-8th-sem-project",
            "1f7347afb76325bca8e680416f6992fbd1f876e2",
            "vehicle_dataset/*.jpg",
        ),
        every=6,
    ),
)

# Whole scenes that training never sees.
STREET = (
    _mauritius(names="(caudan|placedarmes).*", every=3),
    _highways(names="test.*", every=2),
    _junctions(names=r"\w+_frame\d+"),
)
DEV = _coco(COCO_VAL, labels=COCO_VAL_LABELS, names=r".*[5-9]")
VOC_TEST = _voc_folder(
    "mini-kim0813/practiceTorch", "c29370a422eedb47bf0c784b7b7361ab486a70a3", "VOC2007/"
)
