"""Self-tuned additive models of counts, costs and classes. The value is the held-out deviance."""

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.metrics import mean_tweedie_deviance

import modelspec
from benchmarks import r
from benchmarks.measure import compare, reference_folder, timed
from benchmarks.tables import tables

TOLERANCE = 0.005
JUDGING_POWER = 1.5  # each fit tunes its own, and deviances compare only at one power
FAMILIES = {"poisson": "poisson()", "tweedie": "tw()", "logistic": "binomial()"}


def run():
    for case in (policies, hires_and_visits):
        case()


def policies():
    if not (folder := reference_folder()):
        return
    table = pd.read_csv(folder / "counts/car_policies.csv.gz")
    X = table[["VehValue", "VehAge", "VehBody", "Gender", "DrivAge"]]
    _race("car claims", X, table.ClaimNb, "poisson", table.Exposure)
    _race("car costs", X, table.ClaimAmount, "tweedie", table.Exposure)
    _race("car claim or none", X, table.ClaimOcc, "logistic")


def hires_and_visits():
    for name, X, y in tables(["bike_hourly", "doctor_visits"]):
        _race(name, X, y, "poisson")


def _race(name, X, y, loss, exposure=None):
    """Every fifth row is held out."""
    out = np.arange(len(y)) % 5 == 0
    sizes = np.ones(len(y)) if exposure is None else exposure.to_numpy()
    rates = y.to_numpy() / sizes

    def deviance(means):
        if loss == "logistic":
            return -2 * np.mean(xlogy(rates[out], means) + xlogy(1 - rates[out], 1 - means))
        power = JUDGING_POWER if loss == "tweedie" else 1
        return mean_tweedie_deviance(rates[out], means, sample_weight=sizes[out], power=power)

    def score(model):
        if loss == "logistic":
            return deviance(model.predict_proba(X[out])[:, 1])
        return deviance(model.predict(X[out], exposure=None if exposure is None else 1))

    rows, roles = (X[~out], y[~out]), {} if exposure is None else {"exposure": exposure[~out]}
    ours = timed("modelspec", lambda: modelspec.fit(*rows, loss=loss, **roles), score)
    peers = r.generalised_bam(X, rates, sizes, out, FAMILIES[loss], deviance)
    compare(f"{name}, {loss}, {(~out).sum():,} rows", ours, peers, TOLERANCE)
