"""How well a panel predicts continuous values."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from spatialpanel._metrics.classification import epochs_for, fit_briefly


def ridge_prediction(train: np.ndarray, targets: np.ndarray, weights: np.ndarray, test: np.ndarray) -> np.ndarray:
    model = Ridge(10.0).fit(train.astype(np.float64), targets, sample_weight=weights / weights.mean())
    return model.predict(test).reshape(len(test), -1)


def network_prediction(train: np.ndarray, targets: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    """Predict through one fixed network, whatever the panel."""
    means = targets.mean(axis=0)
    model = MLPRegressor(hidden_layer_sizes=(64,), alpha=1.0, learning_rate_init=3e-3, batch_size=min(128, len(train)))
    model.set_params(max_iter=epochs_for(len(train)), random_state=seed)
    return fit_briefly(model, train, (targets - means).squeeze()).predict(test).reshape(len(test), -1) + means


def explained_variance(true: np.ndarray, predicted: np.ndarray, means: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the squared error of the training `means` that the prediction removes."""
    left, total = (weights @ np.square(true - guess).sum(axis=1) for guess in (predicted, means))
    return float(1 - left / total) if total else np.nan


def correlation_within_cells(true: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean over cells of Pearson's r across genes; a flat cell counts as 0."""
    first, second = (values - values.mean(axis=-1, keepdims=True) for values in (true, predicted))
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return float(np.average((first * second).sum(axis=1) / np.where(norms > 0, norms, np.inf), weights=weights))
