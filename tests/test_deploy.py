import re
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from app.cameras.config import load_config
from app.settings import Settings

ROOT = Path(__file__).parents[1]
HADOLINT = Path(sys.executable).with_name("hadolint")
MANIFESTS = sorted(
    path for path in ROOT.glob("deploy/*/*.yaml") if path.stem not in ("kustomization", "cameras")
)


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_manifest_fits_its_schema_and_is_listed(path):
    manifest = yaml.safe_load(path.read_text())
    kubernetes_validate.validate(manifest, "1.32", strict=True)
    assert path.name in path.with_name("kustomization.yaml").read_text()
    manifest["spec"]["misspelt"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifest, "1.32", strict=True)


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


def test_every_recipe_publishes_on_loopback_only():
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    ports = re.findall(r"docker run .*?(?:-p|--publish)[ =](\S*\d)", pages)
    assert ports
    ports += [port for each in read("compose.yaml")["services"].values() for port in each["ports"]]
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_counts_lie_on_the_volume(monkeypatch):
    monkeypatch.setenv("YARD_PASSWORD", "secret")
    example = ROOT / "deploy/cameras/cameras.yaml"
    assert load_config(example).database.parent == example.parent

    service = read("compose.yaml")["services"]["cameras"]
    volume, config = service["volumes"]
    assert service["environment"]["STREETPOOL_CAMERAS"] == config["target"]
    assert (volume["type"], f"{volume['target']}/cameras.yaml") == ("volume", config["target"])

    pod = read("deploy/cameras/deployment.yaml")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    (claimed,) = (each["name"] for each in pod["volumes"] if "persistentVolumeClaim" in each)
    assert container["env"][0]["value"] == mounts["config"] == f"{mounts[claimed]}/cameras.yaml"


def test_pod_needs_its_secret_and_outlives_the_shutdown_timeout():
    pod = read("deploy/base/deployment.yaml")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (key,) = (each for each in container["env"] if each["name"] == "STREETPOOL_API_KEY")
    assert not key["valueFrom"]["secretKeyRef"].get("optional")
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert pod["terminationGracePeriodSeconds"] > pause + Settings().shutdown_timeout


def test_recorder_recipes_are_whole():
    recipes = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    frigate, assistant = map(yaml.safe_load, recipes)
    assert frigate["model"]["input_pixel_format"] == "rgb"
    assert frigate["detect"]["enabled"]
    assert frigate["objects"]["track"] == ["person", "car"]
    (action,) = assistant["automation"][0]["actions"]
    assert action["action"] == "image_processing.scan"
    name = assistant["image_processing"][0]["source"][0]["name"]
    assert action["target"]["entity_id"] == f"image_processing.{name}"


@pytest.mark.skipif(not HADOLINT.exists(), reason="needs hadolint")
def test_dockerfile_passes_hadolint():
    done = subprocess.run([HADOLINT, ROOT / "Dockerfile"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
