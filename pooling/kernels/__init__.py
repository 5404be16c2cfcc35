"""Fused pooling of the bins of boxes: `ops` registers what `cpu` and `gpu` compute."""
