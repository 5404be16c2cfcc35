"""Compile the Triton program with no GPU present. The interpreter needs another process."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from pooling.kernels.gpu import constants
from pooling.kernels.gpu_programs import visit_bins

# Features' type, mean, backward.
CASES = [
    ("fp32", False, False),
    ("fp16", False, False),
    ("bf16", True, False),
    ("fp32", False, True),
    ("fp16", True, True),
    ("bf16", False, True),
]

for architecture in (80, 90):
    for dtype, mean, backward in CASES:
        fixed = constants(256, [1 / 8, 1 / 16], [6, 6, 1, 1], wide=False)
        fixed |= {"MEAN": mean, "BACKWARD": backward}
        signature = {
            "maps": (f"*{dtype}",) * 2,
            "sums": ("*fp32" if backward else f"*{dtype}",) * 2,
            "sizes": ("i32",) * 4,
            "rois": "*fp32",
            "choice": "*i64",
            "values": f"*{dtype}",
            "images": "i32",
            "channels": "i32",
        } | dict.fromkeys(visit_bins.arg_names[8:], "constexpr")
        target = GPUTarget("cuda", architecture, 32)
        kernel = triton.compile(ASTSource(visit_bins, signature, fixed), target)
        assert kernel.asm["cubin"].startswith(b"\x7fELF")
        assert "div.rn.f32" in kernel.asm["ptx"]
        print(f"sm_{architecture}")
