"""The process that runs llama.cpp. It is run as a script, so it imports nothing of Lattice.

It reads its settings as a line of JSON, prints its address, and serves until its standard input
closes, which happens however the parent ends.
"""

import json
import os
import sys
import threading

CHECKPOINTS = 6
"""How many earlier states a recurrent model's slot keeps, for a reply that goes back a little.

Each takes tens of megabytes, and llama.cpp would keep 32."""


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def allowed_cores() -> int | None:
    """Return the cores that this process may use, if fewer than llama.cpp would count."""
    if sys.platform == "linux" and (cores := len(os.sched_getaffinity(0))) != os.cpu_count():
        return cores
    return None


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=exit_with_parent, daemon=True).start()

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["path"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]
    params.ui = False
    params.warmup = False
    params.verbosity = 1
    if threads := settings["threads"] or allowed_cores():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    # The slots share one context, and each keeps one node's prompt: that is the prefix cache.
    params.n_ctx = settings["context_tokens"]
    params.n_parallel = settings["slots"]
    params.kv_unified = True
    params.slot_prompt_similarity = 1e-6  # Any shared prefix counts, however long the input.
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.slot_save_path = settings["saved"]
    # Weights are rearranged as they load, so a mapped file would be in memory twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    params.n_ctx_checkpoints = CHECKPOINTS
    params.checkpoint_min_step = 0  # Keep the latest, however close together they are.
    params.swa_full = True  # A sliding window's layers can then go back without checkpoints.
    params.fit_params = False  # It gives up without a buffer that these bindings do not pass.
    if settings["gpu_layers"] is not None:
        params.n_gpu_layers = settings["gpu_layers"]
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main()
