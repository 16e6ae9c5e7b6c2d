"""Gradient descent on logits in NumPy: the losses' derivatives, and two optimisers."""

import numpy as np

from subalign.core.arrays import Indices, Matrix, Vector, softmax

_TINY = 1e-300
_NEGLIGIBLE = 1e-20  # below it come subnormal products, which are many times slower
_MOMENTUM, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8


def label_gradient(logits: Matrix, labels: Indices) -> Matrix:
    """Of the mean cross-entropy."""
    gradient = softmax(logits.astype(np.float64))
    gradient[np.arange(len(labels)), labels] -= 1
    return _single(gradient / len(labels))


def target_gradient(logits: Matrix, shares: Vector, entropy: float, balance: float) -> Matrix:
    """Of `tafe.losses.target_loss`."""
    p = np.maximum(softmax(logits.astype(np.float64)), _TINY)
    mean = p.mean(0)
    by_mean = shares / mean + _sum_of_others((1 - shares) / _sum_of_others(mean))
    by_log_p = -p * (entropy * np.log(p) + balance / len(shares) * by_mean) / len(p)
    return _single(by_log_p - p * by_log_p.sum(1, keepdims=True))


def _sum_of_others(values: Vector) -> Vector:
    """Subtraction would lose them beside a value that is nearly the whole sum."""
    others, top = values.sum() - values, values.argmax()
    others[top] = values[:top].sum() + values[top + 1 :].sum()
    return np.asarray(others)


def _single(gradient: Matrix) -> Matrix:
    return (gradient * (np.abs(gradient) > _NEGLIGIBLE)).astype(np.float32)


class MomentumSgd:
    def __init__(self, arrays: list[Matrix], rate: float) -> None:
        self._arrays, self._rate = arrays, rate
        self._momenta = [np.zeros_like(array) for array in arrays]

    def step(self, gradients: list[Matrix]) -> None:
        for array, momentum, gradient in zip(self._arrays, self._momenta, gradients, strict=True):
            momentum *= _MOMENTUM
            momentum += gradient
            array -= self._rate * momentum


class Adam:
    """Kingma and Ba (2015), with the moments kept as decaying sums. It overwrites the gradients."""

    def __init__(self, arrays: list[Matrix], rate: float) -> None:
        self._arrays, self._rate, self._steps = arrays, rate, 0
        self._moments = [(np.zeros_like(array), np.zeros_like(array)) for array in arrays]

    def step(self, gradients: list[Matrix]) -> None:
        self._steps += 1
        to_mean, to_square = ((1 - d) / (1 - d**self._steps) for d in (_MOMENTUM, _SQUARE_DECAY))
        for array, (total, squares), work in zip(
            self._arrays, self._moments, gradients, strict=True
        ):
            total *= _MOMENTUM
            total += work
            squares *= _SQUARE_DECAY
            squares += np.square(work, out=work)
            np.sqrt(squares, out=work)
            work += _EPSILON / to_square**0.5
            np.divide(total, work, out=work)
            work *= self._rate * to_mean / to_square**0.5
            array -= work
