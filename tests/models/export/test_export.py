from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from app.cli import main
from models import Detector
from models.backends import Frame
from models.checkpoint import Checkpoint
from tests.pictures import street


def test_exporting_the_shipped_weights_again_gives_the_shipped_export(tmp_path, detector):
    """The export also depends on this package's code, which no fingerprint covers."""
    bare, again = tmp_path / "bare.safetensors", tmp_path / "again.safetensors"
    replace(Checkpoint.load("small"), export=None).save(bare)
    main(["export", "--model", str(bare), "--out", str(again)])
    assert Checkpoint.load(again).current_export()

    frames = [Frame(np.array(street().resize((640, 480))), (640, 480))]
    (shipped,), (fresh,) = detector.backend(frames), Detector.load(again).backend(frames)
    assert_allclose(np.hstack(fresh[:2])[:3], np.hstack(shipped[:2])[:3], atol=0.3)
