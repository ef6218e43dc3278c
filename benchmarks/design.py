"""Optimal design at scale, and ALICE against its rivals on a model that is slightly wrong."""

import time

import numpy as np
from scipy.special import ndtri

import modelspec
from benchmarks.surrogates import BRANIN_MINIMUM, branin

QUADRATIC = {"kind": "additive", "family": {"kind": "polynomial", "degree": 2}}
FIVE_BY_TEN = {"kind": "tensor", "family": {"kind": "polynomial", "degree": {"x0": 4, "x1": 9}}}


def run() -> None:
    """100 runs from 100,000 candidates, for a 5 × 10 polynomial tensor. Then a search."""
    candidates = np.random.default_rng(0).uniform(-1, 1, (100_000, 2))
    for criterion in ("error", "d"):
        started = time.perf_counter()
        design = modelspec.suggest(candidates, n=100, criterion=criterion, basis=FIVE_BY_TEN)
        print(
            f"criterion={criterion}: {design.terms} terms, {time.perf_counter() - started:.1f} s, "
            f"efficiency at least {design.efficiency:.3f}; error {design.error_after:.3f} σ², "
            f"and {design.error_random:.3g} σ² at random"
        )
    minimum()


def minimum(seeds: int = 10, first: int = 10, runs: int = 30) -> None:
    """Branin's function, from a space-filling design and then one run at a time."""
    gaps = []
    for seed in range(seeds):
        pool = np.random.default_rng(seed).random((40_000, 2))
        x = pool[modelspec.suggest(pool, first, "minimum", basis="kernel", seed=seed).rows]
        while len(x) < runs:
            found = modelspec.suggest(pool, 1, "minimum", measured=x, y=branin(x), basis="kernel")
            x = np.vstack([x, pool[found.rows]])
        gaps.append(branin(x).min() - BRANIN_MINIMUM)
    print(
        f"Branin, {runs} runs: {np.median(gaps):.4f} above the minimum in the median of {seeds} "
        f"seeds, and {max(gaps):.4f} at worst"
    )


def wrong_model(seeds: int = 400, n: int = 100, noise_sd: float = 0.3, cubic: float = 0.05) -> None:
    """The mean J of a quadratic under Gaussian test inputs, when the target has a cubic part."""
    test = ndtri((np.arange(20_000) + 0.5) / 20_000)

    def truth(x):
        return 1 - x + x**2 + cubic * (x**3 - 3 * x) / np.sqrt(6)

    errors: dict[str, list[float]] = {"alice": [], "random": [], "error": []}
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        pool = random.standard_normal(2_000)
        for criterion, found in errors.items():
            x, weights = pool[:n], None
            if criterion != "random":
                design = modelspec.suggest(pool, n, criterion, basis=QUADRATIC, seed=seed)
                x, weights = pool[design.rows], design.weights
            y = truth(x) + noise_sd * random.standard_normal(n)
            model = modelspec.fit(x, y, weights=weights, basis=QUADRATIC)
            found.append(np.mean((model.predict(test) - truth(test)) ** 2))
    for criterion, found in errors.items():
        mean, doubt = np.mean(found), np.std(found) / np.sqrt(seeds)
        print(f"{criterion}: J = {mean:.5f} ± {doubt:.5f}, or {mean - cubic**2:.5f} above the best")
