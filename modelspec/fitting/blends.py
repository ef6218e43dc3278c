"""Blending the candidates: shares that are never negative and add up to 1, from held-out scores."""

import numpy as np

from modelspec.bases.basis import Learned
from modelspec.core.arrays import Floats
from modelspec.fitting.learning import Estimate
from modelspec.fitting.specification import Specification
from modelspec.fitting.trials import Referee, Trial
from modelspec.model.predictor import Predictor
from modelspec.terms.expansion import Expansion

PULL = 0.1  # toward equal shares, as a part of the error: near twins are then averaged
FEW_ROWS = 2_500  # more of them fix the shares, and the pull fades
SMALLEST_SHARE = 0.05  # a smaller one changes the error by less than it costs in time


def best_shares(referee: Referee, trials: list[Trial]) -> Floats:
    """The trials must all have finite errors."""
    from scipy.optimize import minimize

    scores = np.stack([trial.held_out for trial in trials], axis=-1)
    optimisms = np.array([trial.optimism for trial in trials])
    errors = optimisms * [referee.losses(trial.held_out).mean() for trial in trials]
    pull = PULL * min(1, FEW_ROWS / len(scores)) ** 2

    def cost(shares: Floats) -> float:
        error = referee.losses(scores @ shares).mean() * (optimisms @ shares) / errors.min()
        return float(error + pull * shares @ shares)

    shares, is_in = np.eye(len(trials))[errors.argmin()], np.ones(len(trials), dtype=bool)
    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    while errors.min() > 0:
        bounds = [(0, float(most)) for most in is_in]
        shares = minimize(cost, shares, method="SLSQP", bounds=bounds, constraints=whole).x * is_in
        is_in = shares >= SMALLEST_SHARE
        shares, dropped = shares * is_in / (shares @ is_in), shares @ ~is_in
        if dropped < 1e-3:
            break
    return np.asarray(shares)


def blend_of(
    spec: Specification, referee: Referee, shared: list[tuple[float, Trial, Estimate]]
) -> Estimate:
    """From each member's share, its trial, and its fit on all the rows."""
    shared = sorted(shared, key=lambda member: -member[0])
    terms = [trial.member.but(predictor=estimate.predictor) for _, trial, estimate in shared]
    members, identity = [estimate for *_, estimate in shared], np.eye(len(referee.response.outputs))
    expansion = Expansion(terms=[*terms], fill=members[0].expansion.fill)
    coefficients = np.vstack([share * identity for share, *_ in shared])
    predictor = Predictor(expansion=expansion, coefficients=coefficients, response=referee.response)
    learned = Learned(list(terms), members[0].learned.settled, members[0].learned.notes)
    solved = [one for member in members for one in member.solved]
    return Estimate(predictor, spec, learned, expansion, solved, {}, members=members)
