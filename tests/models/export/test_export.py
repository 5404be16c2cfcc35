from dataclasses import replace

from app.cli import main
from models import Detector
from models.checkpoint import Checkpoint
from tests.pictures import SAMPLE, assert_alike


def test_exporting_the_shipped_weights_again_gives_the_shipped_export(tmp_path, detector):
    """The export also depends on this package's code, which no fingerprint covers."""
    bare, again = tmp_path / "bare.safetensors", tmp_path / "again.safetensors"
    replace(Checkpoint.load("small"), export=None).save(bare)
    main(["export", "--model", str(bare), "--out", str(again)])
    assert Checkpoint.load(again).current_export()

    found = (each(SAMPLE, min_score=0.1) for each in (detector, Detector.load(again, device="cpu")))
    assert_alike(*found, 0.5)
