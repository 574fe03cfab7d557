"""Times empty calls on two slots of the named executor, after its processes have started. Prints JSON."""
from __future__ import annotations

import concurrent.futures
import importlib
import json
import statistics
import sys
import time

import drover


def nothing(_: int) -> None:
    pass


def make(kind: str) -> concurrent.futures.Executor:
    if kind == "drover":
        return drover.Executor(2)
    if kind == "pool":
        return concurrent.futures.ProcessPoolExecutor(2)
    client = importlib.import_module("distributed").Client(n_workers=2, threads_per_worker=1, dashboard_address=None)
    executor: concurrent.futures.Executor = client.get_executor(pure=False)
    return executor


def seconds_of_one(executor: concurrent.futures.Executor) -> float:
    start = time.perf_counter()
    executor.submit(nothing, 0).result()
    return time.perf_counter() - start


if __name__ == "__main__":
    kind, count = sys.argv[1], int(sys.argv[2])
    begun = time.perf_counter()
    with make(kind) as executor:
        list(executor.map(time.sleep, [0.01] * 2))
        ready = time.perf_counter()
        for future in [executor.submit(nothing, number) for number in range(count)]:
            future.result()
        submitted = time.perf_counter()
        list(executor.map(nothing, range(count)))
        mapped = time.perf_counter()
        one = statistics.mean(seconds_of_one(executor) for _ in range(count // 20))
    print(json.dumps({"start": ready - begun, "submit": submitted - ready, "map": mapped - submitted, "one": one}))
