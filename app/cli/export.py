"""Write a model as one ONNX file, or as a checkpoint that serves without PyTorch."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.cli.arguments import about
from models.checkpoint import Checkpoint
from models.detections import SearchOptions
from models.errors import InputError
from models.extras import needing_torch
from models.files import check_writable, replacing
from models.spec import DEFAULT_SIZE


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a file that ends in .onnx or .safetensors")
    add("--overwrite", action="store_true", help="replace --out if it exists")
    add("--model", default="small", help="small, large or a checkpoint's path (default: small)")
    add("--detr", type=Path, help=about("detr"))
    add(
        "--size", type=int, default=DEFAULT_SIZE, help="for ONNX, the long side that the model sees"
    )
    add("--min-score", type=float, help="for ONNX, from 0 to 1 (default: the model's threshold)")


def run(options: Namespace) -> None:
    out, suffix = options.out, options.out.suffix.lower()
    if suffix not in (".onnx", ".safetensors"):
        raise InputError(f"--out must end in .onnx or .safetensors, got {out}")
    if out.exists() and not options.overwrite:
        raise InputError(f"{out} exists; add --overwrite to replace it")
    checkpoint = Checkpoint.load(options.model)
    min_score = checkpoint.spec.threshold if options.min_score is None else options.min_score
    search = SearchOptions(min_score, size=options.size)
    check_writable(out)
    with needing_torch("export"):
        from models.export import with_export
        from models.export.onnx import export_onnx

        if suffix == ".onnx":
            data = export_onnx(checkpoint, search, options.detr)
            with replacing(out) as scratch:
                scratch.write_bytes(data)
        elif (exported := with_export(checkpoint)).export:
            exported.save(out)
        else:
            raise InputError(f"no checkpoint holds the frozen trunk of {options.model}; use .onnx")
