"""What a user should know about a fit before trusting it."""

from collections.abc import Iterator

from modelspec.core.notes import Doubt, Note
from modelspec.data.schema import Schema
from modelspec.fitting.learning import Estimate
from modelspec.model.fitted import Metrics
from modelspec.model.posterior import Posterior

MOST_NAMED = 5
UNLIKELY = 1e-3  # the chance of a χ², on either side, that honest uncertainties seldom give


def notes_on(
    estimate: Estimate, schema: Schema, posterior: Posterior, metrics: Metrics
) -> list[Note]:
    return [
        *_on_meaning(estimate, schema),
        *([] if estimate.members else _doubts(estimate, posterior, metrics)),
    ]


def _on_meaning(estimate: Estimate, schema: Schema) -> Iterator[Note]:
    spec, target, response = estimate.settled, schema.target, estimate.predictor.response
    if (
        not (estimate.strengths or estimate.members)
        and getattr(spec.penalty, "strength", "auto") != "auto"
    ):
        yield Note("This basis has no penalty of its own, so penalty.strength was not used.")
    if response.has_classes and spec.constraints:
        yield Note(f"The shapes bind the {response.scale(target)}.")
    if target.decoded_name != target.name and spec.loss.simplest().is_squared:
        linear = (
            response.decoding_signs(target, estimate.solved[0].tuning.splitter.sample.y)[1] == 0
        )
        if not linear:
            yield Note(
                f"A fit of {target.name} predicts the median of {target.decoded_name}, not its "
                "mean, so totals of predictions are biased. loss=poisson or loss=gamma fits a mean."
            )


def _doubts(estimate: Estimate, posterior: Posterior, metrics: Metrics) -> Iterator[Note]:
    solved, names = estimate.solved[0], posterior.undetermined
    problem = solved.problem
    listed = ", ".join(names[:MOST_NAMED]) + f" and {len(names) - MOST_NAMED:,} more" * (
        len(names) > MOST_NAMED
    )
    if solved.runaway.size:
        cause = "The classes are separable" if problem.loss.has_classes else "Some counts are all 0"
        yield Doubt(
            f"{cause} along {listed}, so the likelihood has no finite optimum there. A weak prior "
            "keeps those coefficients finite, and they have no standard errors."
        )
    elif not problem.diagonal.any() and problem.design.count <= problem.whitening.rank:
        yield Doubt("There are no more rows than terms, so the fit passes through every row.")
    elif names:
        cause = "their columns are collinear, or constant"
        if estimate.expansion.has_parameters:
            cause = "a change in one can be undone by the others, or has no effect"
        yield Doubt(
            f"The data does not determine {listed}: {cause}. "
            "Other values fit as well, so they have no standard errors."
        )
    if (
        chance := metrics.get("chi2_probability")
    ) is not None and not UNLIKELY < chance < 1 - UNLIKELY:
        side, cause = (
            ("more", "is too small, or the model is wrong")
            if chance < 0.5
            else ("less", "is too large")
        )
        yield Doubt(f"The rows scatter {side} than sigma says, by their χ². So sigma {cause}.")
