import pytest

from app.cameras.config import load_config
from app.cameras.station import Station
from models.errors import InputError
from tests.app.cameras.setups import configure

URL = "url: 'rtsp://admin:hunter2@cam/a'"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "cameras.yaml").write_text(text)
        return load_config(path)

    return load


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("fps: 3", "yard.url: this key is needed"),
        (f"{URL}, fsp: 3", "yard.fsp: there is no such key"),
        (f"{URL}, fps: 0", "yard.fps: "),
        (f"{URL}, fps: nan", "yard.fps: "),
        (f"{URL}, lines: {{gate: [1, 2, 30]}}", "yard.lines: line 'gate'"),
        (f"{URL}, lines: {{gate: [1, 2, 30, x]}}", "yard.lines.gate.3: "),
        (f"{URL}, lines: {{gate: [0.1, 0.2, 0.9, 0.2]}}", "give pixels"),
        (f"{URL}, lines: {{a: [1, 2, 3, 4], a: [5, 6, 7, 8]}}", "'a' is given twice"),
        (f"{URL}, zones: {{bay: [0, 0, 9, 9, 9, 0, 0, 9]}}", "yard.zones: zone 'bay' crosses"),
        (f"{URL}, ignore: [0, 0, 9, 9, 9, 0]", "yard.ignore.0: this must be a list"),
        (f"{URL}, max_stay: {{bay: 5}}", "yard.max_stay: there is no zone 'bay'"),
        ("url: 'rtsp://u:${NOT_SET}@cam'", "yard.url: the variable NOT_SET is not set"),
        ("url: 'ftp://u:hunter2@cam'", "yard.url: a camera's URL starts with"),
        ("url: 'rtsp:/u:hunter2@cam'", "yard.url: this is neither a URL"),
        ("url: rtsp://u:a,hunter2@cam", "yard....: there is no such key"),
        ("url: rtsp://u:hunter2${X}@cam", "line 1: "),
    ],
)
def test_mistake_is_named_and_the_password_is_not(load, keys, said):
    with pytest.raises(InputError) as refusal:
        load(f"cameras: {{yard: {{{keys}}}}}")
    assert said in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must be keys with values"),
        ("cameras:", "cameras: this key is needed"),
        (f"cameras: {{a/b: {{{URL}}}}}", "cameras.a/b: a name is"),
        (f"cameras: {{a: {{{URL}}}}}\nmqtt: {{host: h, topic: 'a/#'}}", "mqtt.topic: "),
        (f"cameras: {{a: {{{URL}}}}}\nmqtt: {{host: 'mqtt://h'}}", "mqtt.host: "),
    ],
)
def test_mistake_outside_a_camera_is_named(load, text, said):
    with pytest.raises(InputError, match=said):
        load(text)


def test_variables_hold_any_password_and_yaml_changes_no_text(load, monkeypatch, tmp_path):
    monkeypatch.setenv("SECRET", "a%41@/")
    config = load("""
        mqtt: {host: broker, password: 0123}
        cameras:
          no:
            url: rtsp://admin:${SECRET}@cam/a
            lines: {1:30: [1, 2, 30, 4]}
            zones:
    """)
    (camera,) = config.cameras
    assert (camera.name, camera.places.lines[0].name) == ("no", "1:30")
    assert camera.source.location == "rtsp://admin:a%2541%40%2F@cam/a"
    assert config.mqtt.password.get_secret_value() == "0123"
    assert config.database == tmp_path / "counts.db"
    assert "2541" not in repr(config)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"labels": ["bus"]}, "cameras.yard.labels: "),
        ({"lines": {"far": [900, 0, 900, 99]}}, "cameras.yard: line 'far' lies outside"),
        ({"url": "cameras.yaml"}, "cameras.yard.url: "),
    ],
)
def test_what_the_model_or_the_clip_contradicts_is_refused(tmp_path, walk, blocks, options, said):
    config = load_config(configure(tmp_path, {"yard": {"url": walk, **options}}))
    with pytest.raises(InputError, match=said):
        Station(config, blocks)
    assert not config.database.exists()
