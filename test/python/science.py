"""SciPy and Dask on one executor. It prints their answers, and the hosts and ranks that work for it."""
import json
import os
import socket
import time
from pathlib import Path

import dask
import dask.array
from scipy.optimize import differential_evolution

import drover


def bowl(x):
    return (x[0] - 1) ** 2 + (x[1] + 2) ** 2


def meet(number, count):
    """Returns only when `count` calls run at once."""
    Path(f"here{number}").touch()
    while len(list(Path().glob("here*"))) < count:
        time.sleep(0.01)
    return socket.gethostname(), os.environ["PMC_RANK"]


with drover.Executor(1, launcher=os.environ.get("LAUNCHER")) as ex:
    found = differential_evolution(bowl, [(-5, 5)] * 2, workers=ex.map, updating="deferred", seed=1, maxiter=15)
    total = dask.array.arange(1000, chunks=100).map_blocks(lambda block: 2 * block).sum().compute(scheduler=ex)
    offset = 5
    closure = dask.delayed(lambda x: x + offset)(1).compute(scheduler=ex)
    slots = ex._max_workers
    hosts, ranks = zip(*ex.map(meet, range(slots), [slots] * slots))
answers = [[round(x, 3) for x in found.x], int(total), closure]
print(json.dumps({"answers": answers, "hosts": sorted(set(hosts)), "ranks": sorted(ranks)}))
