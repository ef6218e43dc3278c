"""The peer of our command: a plain Hydra, scikit-learn and MLflow script that logs a model."""

import hydra
import mlflow
import numpy as np
from hydra.core.config_store import ConfigStore
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

ConfigStore.instance().store("plain", {"seed": 0, "listed": False})


@hydra.main(version_base="1.3", config_name="plain")
def main(config):
    random = np.random.default_rng(config.seed)
    x = random.uniform(-1, 1, (300, 2))
    y = np.sin(3 * x).sum(axis=1) + 0.05 * random.normal(size=300)
    model = make_pipeline(SplineTransformer(20), Ridge(0.1))
    error = -cross_val_score(model, x, y, scoring="neg_mean_squared_error").mean()
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        mlflow.log_params(config)
        mlflow.log_metric("generalization_error", error)
        mlflow.sklearn.log_model(
            model.fit(x, y),
            name="model",
            serialization_format="cloudpickle",
            pip_requirements=["scikit-learn"] if config.listed else None,
        )
    print(error)


if __name__ == "__main__":
    main()
