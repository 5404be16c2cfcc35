"""Fused max and mean over the bins of boxes: `ops` registers what `cpu` and `gpu` compute."""

# Box edges are clamped to this many cells, so that every later sum fits 32 bits.
FARTHEST = 2.0**29
