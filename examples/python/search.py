"""A search in generations. Start it again, and the calls that have finished are not repeated."""
import math
import random

import drover


def energy(x: float) -> float:
    return (x - 2) ** 2 + math.sin(5 * x)


def pick(candidates: list[float], energies: list[float]) -> float:
    return min(zip(energies, candidates))[1]


if __name__ == "__main__":
    numbers, best = random.Random(1), 0.0
    with drover.Executor(name="search") as ex:
        for generation in range(5):
            candidates = [best + numbers.gauss(0, 2 / (1 + generation)) for _ in range(20)]
            best = pick(candidates, list(ex.map(energy, candidates)))
        lowest = ex.options(timeout="1m", tries=2).submit(energy, best)
        ex.command(["echo", f"the minimum is at {best:.1f}"], after=[lowest])
