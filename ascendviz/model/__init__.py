"""A model of the AI Core. It runs a kernel once and leaves a `Run`.

Read it in this order:

- `record`, `run`: what a run leaves behind.
- `launch`, `front_end`, `simulate`: what goes in, and the steps from there to a `Run`.
- `clock`, `pipe`, `core`, `cross_core`, `machine`: how instructions are issued and ordered.
- `local_memory`, `buffers`, `patches`, `global_memory`, `cache`, `arrivals`: where the bytes are.
- `explain`, `lines`, `sweep`, `watch`, `tape`: what is worked out from runs, on request.
- `checks`: what can go wrong. `timing`: how long it takes.
"""
