"""Marking or hiding what was found, in pictures and video. `blur` and `draw` are public."""

from app.media.copies import blur, draw

__all__ = ["blur", "draw"]
