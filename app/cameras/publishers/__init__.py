"""Telling of what has been committed: the `feed` of server-sent events, `mqtt` and `metrics`."""
