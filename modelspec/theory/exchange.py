"""An exact design: swap each run in turn for the best candidate, until none gains.

With V = M⁻¹, let d(u, z) = uᵀVz and a(u, z) = uᵀVBVz. Swapping u for z multiplies det M by

    Δ = (1 + d(z, z)) (1 − d(u, u)) + d(u, z)²,

and lowers tr(B V) by ((1 − d(u, u)) a(z, z) + 2 d(u, z) a(u, z) − (1 + d(z, z)) a(u, u)) / Δ.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import qr

from modelspec.core.arrays import Floats, Integers
from modelspec.core.linalg import squared_lengths
from modelspec.core.progress import progress
from modelspec.theory.criteria import Optimality, Trace, covariance_root
from modelspec.theory.relaxation import TOLERANCE, Relaxed
from modelspec.theory.space import Space

SHORTLIST = 2_000
MAX_STARTS = 20
MAX_SWEEPS = 30
WORK = 1e8  # runs × candidates × terms in one sweep, summed over the starts
LEAST_GAIN = 1e-9
WEAK = 1e-3  # a direction's known information, relative to an average design's


def exchange(space: Space, criterion: Optimality, relaxed: Relaxed, random: Generator) -> Integers:
    """The best of several starts on a shortlist, and then polished against every candidate."""
    everyone = np.arange(len(space.candidates))
    shortlist = np.union1d(relaxed.support, random.permutation(everyone)[:SHORTLIST])

    def value(rows: Integers) -> float:
        return criterion.value(space.information(rows))

    designs = []
    starts = int(np.clip(WORK / (space.n * len(shortlist) * space.size), 2, MAX_STARTS))
    for _ in progress(range(starts), "Exchanging"):
        start = _rounded(space, relaxed, random)
        designs.append(_descended(space, criterion, start, shortlist, MAX_SWEEPS))
        if value(designs[-1]) <= relaxed.bound * (1 + TOLERANCE):
            break
    sweeps = int(np.clip(5 * WORK / (space.n * space.candidates.size), 1, MAX_SWEEPS))
    return np.sort(_descended(space, criterion, min(designs, key=value), everyone, sweeps))


def _rounded(space: Space, relaxed: Relaxed, random: Generator) -> Integers:
    """Runs near the relaxation's amounts. The first ones make sure that M is invertible."""
    sizes, directions = np.linalg.eigh(space.known)
    weak = directions[:, sizes < WEAK][:, : space.n]
    first = np.zeros(0, dtype=int)
    if weak.size:
        appeal = np.full(len(space.candidates), 1e-4 * relaxed.amounts.max())
        appeal[relaxed.support] += relaxed.amounts * random.uniform(0.1, 1, len(relaxed.amounts))
        reach = space.candidates @ weak * np.sqrt(appeal)[:, None]
        pool = np.union1d(relaxed.support, space.draw(squared_lengths(reach), SHORTLIST, random))
        first = pool[qr(reach[pool].T, mode="r", pivoting=True)[1][: weak.shape[1]]]
    owed = np.maximum(relaxed.amounts - np.isin(relaxed.support, first), 1e-12)
    return np.append(first, relaxed.support[space.draw(owed, space.n - len(first), random)])


def _descended(
    space: Space, criterion: Optimality, rows: Integers, pool: Integers, sweeps: int
) -> Integers:
    """Each sweep starts from a fresh M⁻¹, so that rounding cannot build up."""
    pool = np.union1d(pool, rows)
    z = space.candidates if len(pool) == len(space.candidates) else space.candidates[pool]
    for _ in range(sweeps):
        if (root := covariance_root(space.information(rows))) is None:
            break
        swaps, places = _Swaps(z, root, criterion), pool.searchsorted(rows)
        settled: set[int] = set()
        for run, place in enumerate(places):
            if place not in settled:  # a repeat has the same options as its twin
                places[run] = swaps.improve(place)
                settled.update({place} & {places[run]})
        before, after = criterion.value_at(root), criterion.value(space.information(pool[places]))
        if after < before:
            rows = pool[places]
        if after >= before * (1 - 1e-5):
            break
    return rows


class _Swaps:
    """V, and d(z, z) and a(z, z) for each candidate, kept current by rank-one updates."""

    def __init__(self, z: Floats, root: Floats, criterion: Optimality) -> None:
        self.z, self.covariance, self.d = z, root @ root.T, squared_lengths(z @ root)
        self.b: Floats | None = None
        if isinstance(criterion, Trace):
            factor = criterion.factor / np.sqrt(criterion.value_at(root))  # gains are relative
            self.b, self.a = factor @ factor.T, squared_lengths(z @ (self.covariance @ factor))

    def improve(self, old: int) -> int:
        """Swap this candidate for the best one, if that gains, and return the one that stays."""
        v = self.covariance @ self.z[old]
        d_old, stays = self.z @ v, 1 - self.d[old]
        ratio = (1 + self.d) * stays + d_old**2
        gains = ratio - 1
        if self.b is not None:
            a_old = self.z @ (self.covariance @ (self.b @ v))
            fall = stays * self.a + 2 * d_old * a_old - (1 + self.d) * self.a[old]
            gains = np.divide(fall, ratio, out=np.zeros_like(fall), where=ratio > 1e-6)
        new = int(gains.argmax())
        if gains[new] <= LEAST_GAIN:
            return old
        self._update(new, +1)  # first, since M may be singular without either
        self._update(old, -1)
        return new

    def _update(self, place: int, sign: int) -> None:
        """Sherman and Morrison: (M ± zzᵀ)⁻¹ = V − s vvᵀ, with v = Vz and s = ±1 / (1 ± zᵀv)."""
        v = self.covariance @ self.z[place]
        s, d_with = sign / (1 + sign * self.z[place] @ v), self.z @ v
        if self.b is not None:
            a_with = self.z @ (self.covariance @ (self.b @ v))
            self.a += s * d_with * (s * (v @ self.b @ v) * d_with - 2 * a_with)
        self.d -= s * d_with**2
        self.covariance -= s * np.outer(v, v)
