"""Algorithm 2 at VisDA's size, against the same batches with eqs. 10 and 11 computed literally."""

import numpy as np
import torch

from measure import compare, generated, timed
from subalign.alignment.aligner import Aligner
from subalign.alignment.alternating import Problem, batches, optimise
from subalign.alignment.predictor import Linear
from subalign.core.rows import RowPair
from subalign.learning.probe import fit_probe
from subalign.settings import AlignSettings
from subalign.subspaces.basis import fit_basis
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.union import Union
from subalign.tafe.losses import target_loss
from subspace_fit import DIM, SIZES, WIDTH

SETTINGS = AlignSettings(classifier_learning_rate=1e-5)  # below the cap for these features


def literal(problem, source_basis, target_basis):
    ws, wt = torch.tensor(source_basis.vectors), torch.tensor(target_basis.vectors)
    source_mean, target_mean, shares, weight, bias = (
        torch.tensor(array, dtype=torch.float32)
        for array in (
            source_basis.mean,
            target_basis.mean,
            problem.shares,
            *vars(problem.classifier).values(),
        )
    )
    phi = wt.T @ ws
    sgd = torch.optim.SGD([weight, bias], SETTINGS.classifier_learning_rate, 0.9)
    adam = torch.optim.Adam([phi], SETTINGS.phi_learning_rate, fused=True)
    (labelled, _), (primary, auxiliary) = batches(SIZES[0], 0), batches(SIZES[1], 1)
    for _ in range(SETTINGS.iterations):
        for optimiser, drawn in ((sgd, primary), (adam, auxiliary)):
            for tensor in (weight, bias, phi):
                tensor.requires_grad_((tensor is phi) == (optimiser is adam))
            for _ in range(SETTINGS.steps):
                rows = torch.from_numpy(problem.rows.target[next(drawn)])
                aligned = (rows - target_mean) @ wt @ phi @ ws.T + source_mean
                loss = target_loss(aligned @ weight + bias, shares, 0.1, 0.1)
                if optimiser is sgd:
                    batch = next(labelled)
                    logits = torch.from_numpy(problem.rows.source[batch]) @ weight + bias
                    loss += torch.nn.functional.cross_entropy(
                        logits, torch.from_numpy(problem.rows.labels[batch])
                    )
                else:
                    loss += (wt @ phi - ws).square().sum()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    with torch.no_grad():
        aligned = (
            torch.from_numpy(problem.rows.target[:512]) - target_mean
        ) @ wt @ phi @ ws.T + source_mean
        return (aligned @ weight + bias).softmax(1).numpy()


def main():
    (source, labels), (target, _) = (
        generated(n, WIDTH, shifted) for shifted, n in enumerate(SIZES)
    )
    bases = [fit_basis(rows, DIM) for rows in (source, target)]
    start = Linear(*fit_probe(source[:3000], labels[:3000]))
    problem = Problem(RowPair(source, labels, target), start, np.full(12, 1 / 12))

    def ours():
        pair = SubspacePair(DIM, *map(Union.single, bases))
        aligner = Aligner(pair, np.ones((1, 1)), bases[0].mean - bases[1].mean)
        classifier, _ = optimise(problem, aligner, "alternating", SETTINGS, 0)
        return torch.tensor(classifier(aligner.mapping()(target[:512]))).softmax(1).numpy()

    torch.optim.SGD([torch.zeros(1)])  # the first optimiser's imports are not held against the peer
    rounds = [(*timed(ours), *timed(literal, problem, *bases)) for _ in range(3)]
    seconds, (found, *_), peer, (expected, *_) = zip(*rounds, strict=True)
    compare("Algorithm 2, median of three", np.median(seconds), np.median(peer))
    print(f"largest difference in probability: {np.abs(found - expected).max():.1e}")


if __name__ == "__main__":
    main()
