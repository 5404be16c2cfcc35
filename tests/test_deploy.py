import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

ROOT = Path(__file__).parents[1]
HADOLINT = Path(sys.executable).with_name("hadolint")
MANIFESTS = sorted(
    set(ROOT.glob("deploy/*/*.yaml")) - set(ROOT.glob("deploy/*/kustomization.yaml"))
)


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_manifest_fits_its_schema_and_is_listed(path):
    manifest = yaml.safe_load(path.read_text())
    kubernetes_validate.validate(manifest, "1.32", strict=True)
    assert path.name in path.with_name("kustomization.yaml").read_text()
    manifest["spec"]["misspelt"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, "1.32", strict=True)


@pytest.mark.skipif(not HADOLINT.exists(), reason="needs hadolint")
def test_dockerfile_passes_hadolint():
    done = subprocess.run([HADOLINT, ROOT / "Dockerfile"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
