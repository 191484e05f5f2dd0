"""The native stages, joined by hand with no files in between."""

from itertools import chain

from fastshuffle._core.collector import Collector
from fastshuffle._core.decoder import Decoder
from fastshuffle._core.encoder import Encoder
from fastshuffle._core.kvbuffer import KVBuffer, Spill
from fastshuffle._core.reading import Groups, Records


def sorted_source(pairs, *, raw=False, partitions=1, partitioner=None, fold=None):
    buffer = KVBuffer(16 << 20, partitions=partitions, fold=fold)
    collector = Collector(buffer, Encoder([], raw), fold=fold, partitioner=partitioner)
    collector.map(pairs)
    collector.flush()
    region = buffer.seal(last=True)
    Spill(region).wait()
    return region.source(0, len(region))


def pairs_of(source, raw=False):
    return _everything(Records(source, Decoder(raw), False, "pairs"))


def groups_of(source):
    return _everything(Groups(source, Decoder(), False, None))


def _everything(reading):
    return list(chain.from_iterable(iter(reading.take, [])))
