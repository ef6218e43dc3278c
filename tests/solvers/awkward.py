"""Seeded fits on the kinds of data that trouble solvers."""

import numpy as np

TARGETS = {
    "ordinary": lambda random, f: f + random.normal(0, 0.3, len(f)),
    "skewed": lambda random, f: np.exp(3 * (f + random.normal(0, 0.3, len(f)))),
    "tied": lambda random, f: (f + random.normal(0, 0.3, len(f))) * (random.random(len(f)) < 0.25),
    "few values": lambda random, f: np.round(f + random.normal(0, 0.3, len(f))),
    "outliers": lambda random, f: f + 0.1 * random.standard_cauchy(len(f)),
    "exact": lambda random, f: f,
}
CLASSES = {
    "ordinary": lambda random, f: f + random.normal(0, 0.5, len(f)) > np.median(f),
    "rare": lambda random, f: random.permutation(len(f)) < 3,
    "rare at an end": lambda random, f: f >= np.sort(f)[-3],
    "separable": lambda random, f: f > np.median(f),
    "three": lambda random, f: (
        (f + random.normal(0, 0.3, len(f))).argsort().argsort() * 3 // len(f)
    ),
}
AMOUNTS = {
    "counts": lambda random, f: random.poisson(np.exp(f)),
    "rare counts": lambda random, f: random.permutation(len(f)) % 40 // 38 + (f == f.max()),
    "large counts": lambda random, f: random.poisson(np.exp(8 + 2 * f)),
    "skewed": TARGETS["skewed"],
    "costs": lambda random, f: random.gamma(random.poisson(np.exp(f - 1)) + (f == f.max()), 1e3),
}
LINKED = ("poisson", "negative_binomial", "tweedie", "gamma")
LOSSES = [
    *LINKED,
    *("auto", "l2", "l1", "linf", "huber", "lp", "logistic", "hinge"),
    *({"kind": "quantile", "tau": tau} for tau in (0.1, 0.97)),
    {"kind": "lp", "p": 4},
]
BASES = [
    *("linear", "linear", "additive", "additive"),
    {"kind": "additive", "family": {"kind": "polynomial", "degree": 5}},
    {"kind": "tensor", "interactions": 2, "family": {"kind": "spline", "size": 4}},
    {"kind": "kernel", "centers": 30},
]


def awkward_fit(seed, scale=1):
    """The arguments of `modelspec.fit`, and the kind of target."""
    random = np.random.default_rng(seed)

    def choose(options):
        return options[random.integers(len(options))]

    loss, basis = choose(LOSSES), choose(BASES)
    rows, inputs = choose([(8, 1), (40, 2), (40, 3), (240, 1), (240, 3), (2500, 2), (15, 30)])
    rows *= scale if rows > inputs else 1
    basis = choose(BASES[:3]) if inputs > rows else basis
    x = random.uniform(-1, 1, (rows, inputs))
    f = np.sin(3 * x[:, 0]) + x[:, -1] ** 2 + x[:, :3].sum(axis=1) / 2
    x[:, -1] = choose([x[:, -1], x[:, -1], np.exp(5 * x[:, -1]), np.round(3 * x[:, -1])])
    X = {f"x{place}": column for place, column in enumerate(x.T)}
    if random.random() < 0.3:
        X["level"] = random.choice(list("abcd"), rows, p=[0.6, 0.3, 0.09, 0.01])
    targets = CLASSES if loss in ("logistic", "hinge") else TARGETS
    targets = AMOUNTS if loss in LINKED else targets
    kind = choose(list(targets))
    if basis == BASES[-1] and seed % 2 == 0:
        basis = basis | {"warp": False}
    settings = {"X": X, "y": targets[kind](random, f), "loss": loss, "basis": basis}
    settings["y"] = settings["y"] + 0.5 if loss == "gamma" else settings["y"]
    settings["penalty"] = choose(["auto", "auto", "auto", "none", "ridge", "lasso"])
    if random.random() < 0.35:
        settings["weights"] = 10 ** random.uniform(-3, 3, rows)
    if basis in ("linear", "additive") and targets is TARGETS and random.random() < 0.25:
        settings["constraints"] = {"x0": choose(["increasing", "convex"])}
    return settings, kind
