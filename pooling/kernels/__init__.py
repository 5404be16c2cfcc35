"""Fused max and mean over the bins of boxes: `ops` registers what `cpu` and `gpu` compute."""
