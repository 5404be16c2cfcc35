"""Video one frame at a time, so that memory does not grow with its length.

`reading` decodes, `clock` gives the frames their times and `display` their pixels. `writing`
encodes, with the `sound` of the original.
"""

from app.media.video.reading import SUFFIXES, Video, VideoFrame, open_video
from app.media.video.writing import record

__all__ = ["SUFFIXES", "Video", "VideoFrame", "open_video", "record"]
