# An example to replace. docs/cameras.md describes every key.
cameras:
  yard:
    url: rtsp://admin:${YARD_PASSWORD}@yard.example/stream
    fps: 3
    lines: {gate: [640, 720, 640, 0]}
