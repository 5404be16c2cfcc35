"""What `detect` and `blur` do with pictures, folders and videos.

`plan` settles the inputs and outputs. `runner` takes them in order to a job: `detection`, which
has `writers`, or `blurring`.
"""
