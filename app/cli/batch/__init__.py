"""What `detect`, `count` and `blur` do with pictures, folders, videos and cameras.

`plan` settles the inputs and outputs. `runner` takes them in order to a job: `detection`, which
has `writers`, `counting` or `blurring`. To a job, a video and a camera are both `footage`.
"""
