"""The service's settings. Each is a `serve` option and a `STREETPOOL_*` variable."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from models.detections import DEFAULT_TILES, GREATEST_SIZE, LEAST_SIZE


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STREETPOOL_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = Field("127.0.0.1", description="the address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="the port to listen on")
    model: str = Field("small", description="small, large or a checkpoint's path")
    detr: str = Field("", description="for large, a folder with DETR's files in place of the hub")
    device: str = Field(
        "auto",
        description="cpu; cuda, cuda:1 ... for NVIDIA; GPU or NPU for Intel, through OpenVINO; "
        "auto takes an NVIDIA GPU if there is one",
    )
    runtime: Literal["auto", "openvino", "torch"] = Field(
        "auto", description="openvino or torch; auto takes OpenVINO on a CPU"
    )
    threads: int = Field(0, ge=0, description="threads for the model; 0 follows the CPU quota")
    max_batch: int = Field(0, ge=0, description="frames in a batch; 0 is what suits the device")

    cameras: Path | None = Field(None, description="a YAML file of live cameras to watch")

    api_key: SecretStr | None = Field(None, description="a key for the detection and camera routes")
    cors_origins: str = Field("", description="origins allowed to call from a browser, with commas")

    max_body_mb: float = Field(32, gt=0, description="the largest request, in MB of 2^20 bytes")
    max_megapixels: float = Field(120, gt=0, description="the largest picture")
    max_size: int = Field(1920, ge=LEAST_SIZE, le=GREATEST_SIZE, description="the largest `size`")
    max_tiles: int = Field(DEFAULT_TILES, ge=1, description="the most tiles for one picture")
    max_proposals: int = Field(2000, ge=1, description="the most proposals in one request")
    max_queue: int = Field(64, ge=1, description="requests waiting or running before 503")
    request_timeout: float = Field(
        60, gt=0, description="seconds to upload, again to answer, and again to download"
    )
    upload_timeout: float = Field(
        10, gt=0, description="seconds for the headers, and for which a transfer may stall"
    )
    shutdown_timeout: int = Field(30, ge=1, description="seconds to finish requests after SIGTERM")
    deepstack_max_detections: int = Field(
        20, ge=1, description="boxes for a DeepStack request without min_confidence, as Frigate's"
    )

    @property
    def max_body(self) -> int:
        return int(self.max_body_mb * 2**20)

    @property
    def max_pixels(self) -> int:
        return round(self.max_megapixels * 1e6)
