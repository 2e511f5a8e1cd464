"""Setting up and fitting any scikit-learn clusterer, alone or at the end of a `Pipeline`."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


def takes_raw_columns(clusterer: object) -> bool:
    """A clusterer that is told which columns are categorical also scales the others itself."""
    return hasattr(clusterer, "categorical")


def takes_gaps(clusterer: Any) -> bool:
    """Only scikit-learn's own estimators are sure to say so in their tags. Any other gets the gaps."""
    first = clusterer[0] if isinstance(clusterer, Pipeline) else clusterer
    module = type(first).__module__
    if module.startswith("sklearn.cluster"):  # HDBSCAN allows a gap, but only to call its row noise
        return False
    return not module.startswith("sklearn.") or get_tags(first).input_tags.allow_nan


def count_parameter(model: Any) -> tuple[Any, str | None]:
    """The last step of `model`, and its parameter for the number of clusters, unless it finds that itself."""
    last = model[-1] if isinstance(model, Pipeline) else model
    parameters = last.get_params(deep=False)
    name = next((name for name in ("n_clusters", "n_components") if name in parameters), None)
    return last, name if parameters.get(name) is not None else None


def seeded(model: Any, seed: int) -> Any:
    """Set every seed of `model` that is unset."""
    unset = [
        name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
    ]
    return model.set_params(**dict.fromkeys(unset, seed))


def configure(model: Any, n_clusters: int, seed: int, **settings: Any) -> Any:
    """Set the number of clusters, every seed that is unset, and those of `settings` that `model` takes."""
    last, name = count_parameter(model)
    if name:
        last.set_params(**{name: n_clusters})
    accepted = seeded(model, seed).get_params()
    return model.set_params(**{name: value for name, value in settings.items() if name in accepted})


def fitted(model: Any, X: np.ndarray) -> Any:
    """Fit `model`, and leave its clusters in `labels_`, which pipelines and Gaussian mixtures lack."""
    model.labels_ = model.fit_predict(X)
    return model
