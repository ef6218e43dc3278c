"""How well a model keeps the tolerance that chose it, which its exported code must keep too."""

from modelspec.core.notes import Doubt
from modelspec.data.dataset import Dataset
from modelspec.fitting.learning import Estimate
from modelspec.fitting.metrics import tally
from modelspec.model.fitted import Account, Tolerance


def with_tolerance(account: Account, limit: float, estimate: Estimate, dataset: Dataset) -> Account:
    """On the training rows, and for a known function on its denser grid too."""
    loss, sample = estimate.settled.loss.simplest(), dataset.examples.sample
    parts = [dataset, *([dataset.test] if dataset.test and dataset.truth is not None else [])]
    measure = "relative" if dataset.is_relative else "weighted severity"
    errors = [tally(estimate.predictor, loss, dataset.schema, p.examples).largest for p in parts]
    kept = Tolerance(
        limit=limit,
        error=max(error[measure] for error in errors),
        is_relative=dataset.is_relative,
        weight=float((sample.w / sample.repeats).max() ** (1 / loss.degree)),
    )
    doubt = Doubt(
        f"Between the fitted points the error reaches {kept.error:.4g}, which is past the "
        "tolerance. Lower that a little, or raise data.size."
    )
    return account.but(tolerance=kept, notes=account.notes + [doubt] * (kept.error > limit))
