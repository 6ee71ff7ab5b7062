"""Check that contenders agree, and time them by turns, in a process that may crash."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Contender = Callable[[int], object]  # does the work so many times
T = TypeVar("T")

SAMPLE_SECONDS = 1e-4  # at least, so that the call from Python is lost in it
FEWEST_ROUNDS = 3
OUTCLASSED = 3  # times the best time, from which a slow contender gets just two samples
SLOW_SECONDS = 2e-3
VERY_SLOW_SECONDS = 1.5  # from which the call that is checked is the only sample


class FailureError(Exception):
    """There is no time to report. The message starts with "refused", "crashed" or "disagrees"."""


def contest(
    contenders: Mapping[str, Contender],
    results: Callable[[str], Sequence[Array]],
    reset: Callable[[], object],
    seconds: float,
    tolerance: float,
    unchecked: Collection[str] = (),
) -> dict[str, float]:
    """The seconds of one call of each contender, by its tenth percentile.

    After `reset` and one call, each one's `results` must be those of the first contender, within
    `tolerance` of their largest element.
    """
    first: dict[str, float] = {}
    wanted: list[Array] = []
    for name, contender in contenders.items():
        reset()
        first[name] = _seconds(contender, 1)
        if not wanted:
            wanted = [x.copy() for x in results(name)]
        elif name not in unchecked:
            for ours, theirs in zip(wanted, results(name), strict=True):
                if not (error := _error(ours, theirs)) <= tolerance:
                    raise FailureError(f"disagrees with {name}, by {error:.2g} of the largest")
    reset()
    quick = {name: x for name, x in contenders.items() if first[name] < VERY_SLOW_SECONDS}
    return first | _take_turns(quick, first, seconds)


def _error(ours: Array, theirs: Array) -> float:
    if np.array_equal(ours, theirs):
        return 0
    if ours.dtype.kind in "iu":
        ours, theirs = ours.astype(float), theirs.astype(float)
    return float(abs(ours - theirs).max() / abs(theirs).max())


def _seconds(contender: Contender, count: int) -> float:
    start = time.perf_counter()
    contender(count)
    return (time.perf_counter() - start) / count


def _take_turns(
    contenders: Mapping[str, Contender], first: Mapping[str, float], seconds: float
) -> dict[str, float]:
    samples = {name: [first[name]] for name in contenders}
    counts = dict.fromkeys(contenders, 1)
    for name, contender in contenders.items():
        while samples[name][0] < SLOW_SECONDS:
            if _seconds(contender, counts[name]) * counts[name] >= SAMPLE_SECONDS:
                break
            counts[name] *= 2
    running, rounds, end = dict(contenders), 0, time.perf_counter() + seconds
    while running and (rounds < FEWEST_ROUNDS or time.perf_counter() < end):
        for name, contender in running.items():
            if min(samples[name]) < SLOW_SECONDS:
                contender(1)  # since another has just had the caches and the predictors
            samples[name].append(_seconds(contender, counts[name]))
        limit = max(OUTCLASSED * min(map(min, samples.values())), SLOW_SECONDS)
        running = {name: x for name, x in running.items() if min(samples[name]) <= limit}
        rounds += 1
    return {name: sorted(x)[len(x) // 10] for name, x in samples.items()}


def repeated(work: Callable[[], object]) -> Contender:
    """A contender of work that is long beside a call from Python."""

    def contender(count: int) -> None:
        for _ in range(count):
            work()

    return contender


def aligned(values: Array) -> Array:
    """A dense copy that starts on a cache line."""
    block = np.empty(values.nbytes + 64, np.uint8)
    start = -block.ctypes.data % 64
    copy = block[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def isolated(work: Callable[[], T], patience: float) -> T:
    """The result of `work`, from a child process that gets `patience` seconds."""

    def child(pipe: Connection) -> None:
        try:
            with np.errstate(all="ignore"):
                pipe.send(work())
        except FailureError as failure:
            pipe.send(failure)

    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, args=(theirs,))
    process.start()
    theirs.close()
    try:
        if not ours.poll(patience):
            raise FailureError(f"crashed: no answer in {patience:g} s")
        result: T = ours.recv()
    except EOFError:
        process.join()
        status = process.exitcode or 0
        how = signal.strsignal(-status) if status < 0 else f"status {status}"
        raise FailureError(f"crashed: {how}") from None
    finally:
        process.kill()
        process.join()
        ours.close()
    if isinstance(result, FailureError):
        raise result
    return result
