"""Live cameras, from the configuration to the published event.

`config` names each camera's `sources`. A `reader` keeps up with one, `decoding` only what is asked
for. Its `watcher` has an `analyst` turn pictures into `events`, sparing the model in `stillness`,
and commits them to the `store`, from which `counts` are summed and of which `publishers` tell.
A `station` starts and stops it all.
"""
