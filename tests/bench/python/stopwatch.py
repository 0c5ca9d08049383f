"""Times contestants in turns, so that a busy moment slows all of them."""

import gc
import time
from collections.abc import Callable

ROUNDS = 3
SECONDS_A_ROUND = 0.04


def best_seconds(*contestants: Callable[[], object]) -> list[float]:
    """Each one's fastest run, in CPU time."""
    best = [float("inf")] * len(contestants)
    gc.collect()
    gc.freeze()
    for _ in range(ROUNDS):
        for index, run in enumerate(contestants):
            spent = 0.0
            while spent < SECONDS_A_ROUND:
                start = time.process_time()
                run()
                seconds = time.process_time() - start
                best[index], spent = min(best[index], seconds), spent + seconds
        if max(best) > 1:
            break
    return best
