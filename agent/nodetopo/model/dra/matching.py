"""Whether requests can each have devices of their own, by Hall's theorem. Sets of devices are bit masks."""

from collections.abc import Iterable, Iterator, Sequence

MOST_KINDS = 10  # of requests that compete for devices, as every subset of them is checked

Want = tuple[int, int]  # the free devices that would do, and how many are wanted


class TooManyKindsError(Exception):
    pass


def possible(wants: Iterable[Want]) -> bool:
    return all(devices.bit_count() >= count for devices, count in _unions(wants))


def certain_rounds(wants: Sequence[Want], earlier: Sequence[Want], most: int) -> int:
    """How often all of `wants` can be met, up to `most`, whichever devices `earlier` and each round before it took."""
    for devices, count in _unions(wants):
        spare = devices.bit_count() - count - _most_taken(earlier, devices)
        if spare < 0:
            return 0
        most = min(most, 1 + spare // _most_taken(wants, devices))
    return most


def _most_taken(wants: Iterable[Want], devices: int) -> int:
    return sum([min(count, (suitable & devices).bit_count()) for suitable, count in wants])


def _unions(wants: Iterable[Want]) -> Iterator[Want]:
    """The wants of each subset together. Those that share no device with another stand alone."""
    kinds: dict[int, int] = {}
    for devices, count in wants:
        kinds[devices] = kinds.get(devices, 0) + count
    unions = [(0, 0)]
    for devices, count in kinds.items():
        if not any(devices & other for other in kinds if other != devices):
            yield devices, count
        elif len(unions) >> MOST_KINDS:
            raise TooManyKindsError
        else:
            unions += [(devices | others, count + more) for others, more in unions]
    yield from unions[1:]
