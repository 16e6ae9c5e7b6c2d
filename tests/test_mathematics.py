"""Each formula against a reference that shares no code with it."""

import numpy as np
import pytest
import torch
from scipy import linalg, stats

from subalign.alignment import closed_form
from subalign.alignment.aligner import Aligner
from subalign.alignment.alternating import Problem, batches, optimise
from subalign.alignment.descent import target_gradient
from subalign.alignment.nearest_neighbor import fit_nearest_neighbor
from subalign.alignment.predictor import Linear
from subalign.core.rows import RowPair
from subalign.evaluation.metrics import Predicted, calibration_error, mean_class_accuracy
from subalign.learning.shares import em_shares
from subalign.settings import AlignSettings
from subalign.subspaces.basis import Basis, fit_basis
from subalign.subspaces.candidates import SubspacePair
from subalign.subspaces.matching import match
from subalign.subspaces.union import Union
from subalign.tafe.losses import class_balance, conditional_entropy, target_loss


def cloud(seed, count=200, width=12):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, width)) @ rng.normal(size=(width, width)) + seed


def pair_of(source, target, dim):
    return SubspacePair(dim, *(Union.single(fit_basis(rows, dim)) for rows in (source, target)))


def test_closed_form_is_the_least_squares_solution():
    source, target = fit_basis(cloud(0), 4), fit_basis(cloud(1), 4)
    expected = np.linalg.lstsq(target.vectors, source.vectors)[0]
    assert closed_form.closed_form_alignment(source, target) == pytest.approx(expected, abs=1e-5)


def test_closed_form_undoes_a_rotation():
    source, rotation = fit_basis(cloud(0), 5), stats.special_ortho_group.rvs(5, random_state=0)
    target = Basis(source.mean, source.vectors @ rotation, source.variances)
    assert closed_form.closed_form_alignment(source, target) == pytest.approx(rotation.T, abs=1e-5)


@pytest.mark.parametrize(("count", "offset"), [(8, 0), (300, 0), (40_000, 0), (40_000, 1e4)])
def test_basis_matches_a_float64_svd(count, offset):
    rows = cloud(2, count) + offset
    rows = rows[np.argsort(rows[:, 0])].astype(np.float32)  # so that the chunks' means differ
    exact = rows.astype(np.float64)
    _, singular, axes = np.linalg.svd(exact - exact.mean(0), full_matrices=False)
    basis = fit_basis(rows, 5)
    assert np.abs(axes[:5] @ basis.vectors) == pytest.approx(np.eye(5), abs=1e-4)
    assert basis.variances == pytest.approx(singular[:5] ** 2 / (count - 1), rel=1e-4)
    assert basis.mean == pytest.approx(exact.mean(0), abs=1e-4)


def test_losses_match_their_formulas():
    logits = torch.tensor([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]).log()
    entropies = [1.5 * np.log(2), -0.2 * np.log(0.1) - 0.8 * np.log(0.8)]
    assert conditional_entropy(logits).item() == pytest.approx(np.mean(entropies))
    mean, shares = np.array([0.3, 0.175, 0.525]), np.array([0.5, 0.5, 0.0])
    expected = -np.mean(shares * np.log(mean) + (1 - shares) * np.log(1 - mean))
    assert class_balance(logits, torch.tensor(shares)).item() == pytest.approx(expected)


def test_losses_stay_exact_when_predictions_saturate():
    logits = torch.tensor([[500.0, 0.0]] * 3, requires_grad=True)
    entropy, balance = conditional_entropy(logits), class_balance(logits, torch.full((2,), 0.5))
    assert (entropy.item(), balance.item()) == pytest.approx((0, 250))
    (entropy + balance).backward()
    assert logits.grad.sum(0).tolist() == pytest.approx([0.5, -0.5], abs=1e-4)


@pytest.mark.parametrize("scale", [1, 30, 200])
@pytest.mark.parametrize("shares", [[0.5, 0.3, 0.2], [1.0, 0.0, 0.0]])
def test_alignment_follows_the_gradient_of_the_training_loss(scale, shares):
    logits = torch.tensor(scale * (cloud(0)[:9, :3] / 9 + [0, 1, 0]), requires_grad=True)
    target_loss(logits, torch.tensor(shares), 0.1, 0.7).backward()
    found = target_gradient(logits.detach().numpy(), np.array(shares), 0.1, 0.7)
    assert found == pytest.approx(logits.grad.numpy(), abs=1e-6)


def test_the_gradients_of_a_union_are_those_of_its_mapping():
    def union(*seeds):
        return Union([fit_basis(cloud(seed), 3) for seed in seeds], np.full(2, 0.5))

    pair, rng = SubspacePair(3, union(0, 1), union(2, 3)), np.random.default_rng(0)
    aligner = Aligner(pair, np.array([[1, 0.25], [0, 0.75]]), np.ones(12))
    rows, weight, by_logit = cloud(4), rng.normal(size=(12, 4)), rng.normal(size=(200, 4))
    groups, reduced = aligner.grouped(rows, aligner.route(rows)), aligner.in_source_bases(weight)
    aligned, pulls = aligner.mapping()(rows), aligner.pulls(groups, by_logit)
    assert min(len(group.rows) for group in groups) > 0
    assert aligner.logits(groups, weight, reduced) == pytest.approx(aligned @ weight, abs=1e-3)
    assert aligner.weight_gradient(pulls) == pytest.approx(aligned.T @ by_logit, abs=1e-2)
    for phi, gradient in zip(aligner.phis, aligner.phi_gradients(pulls, reduced), strict=True):
        before = aligner.mapping()(rows)
        phi[1, 2] += 1
        change = ((aligner.mapping()(rows) - before) @ weight * by_logit).sum()
        assert gradient[1, 2] == pytest.approx(change, rel=1e-3)


def test_gfk_is_the_integral_along_the_geodesic():
    source, target = fit_basis(cloud(0), 3), fit_basis(cloud(1), 3)
    start, end = source.vectors.astype(float), target.vectors.astype(float)
    # The Grassmann logarithm and exponential.
    tangent = (end - start @ start.T @ end) @ np.linalg.inv(start.T @ end)
    u, tangents, vt = np.linalg.svd(tangent, full_matrices=False)
    angles = np.outer((np.arange(2000) + 0.5) / 2000, np.arctan(tangents))
    points = [start @ vt.T * np.cos(angle) + u * np.sin(angle) for angle in angles]
    root = closed_form.geodesic_flow(source, target)[0](np.eye(12) + source.mean)
    assert root @ root.T == pytest.approx(np.mean([p @ p.T for p in points], 0), abs=1e-5)


def test_sda_matches_its_definition():
    rows = cloud(0)
    pair = pair_of(rows, cloud(1), 4)
    (s,), (t,) = pair.source.bases, pair.target.bases
    spread = np.diag(s.variances**-0.5) @ np.diag(t.variances**0.5)
    mapping, _ = closed_form.subspace_alignment(
        pair, match(pair.source, pair.target, "greedy"), True
    )
    expected = (rows - rows.mean(0)) @ s.vectors @ (s.vectors.T @ t.vectors) @ spread
    assert mapping(rows) == pytest.approx(expected, abs=1e-4)


def test_coral_gives_the_source_the_targets_moments():
    rng = np.random.default_rng(0)
    source, target = (rng.normal(size=(20_000, 3)) @ (np.eye(3) + k) + k for k in (0.2, 1))
    moved = closed_form.coral(source, target)[0](source)
    assert np.cov(moved.T) == pytest.approx(np.cov(target.T), abs=0.05)
    assert moved.mean(0) == pytest.approx(target.mean(0))


@pytest.mark.parametrize("method", ["independent", "joint", "alternating"])
def test_algorithm_2_equals_the_equations_written_out(method):
    source, target = (cloud(seed).astype(np.float32) / 4 for seed in (0, 1))
    labels, pair = np.arange(200) % 3, pair_of(source, target, 5)
    start = Linear(np.random.default_rng(0).normal(size=(12, 3)), np.zeros(3))
    settings = AlignSettings(iterations=2, steps=4, classifier_learning_rate=0.01)
    aligner = Aligner(pair, np.ones((1, 1)), source.mean(0) - target.mean(0))
    problem = Problem(RowPair(source, labels, target), start, np.full(3, 1 / 3))
    classifier, history = optimise(problem, aligner, method, settings, 0)

    ws, wt = (torch.tensor(union.bases[0].vectors) for union in (pair.source, pair.target))
    zs, zt, phi = torch.tensor(source), torch.tensor(target), (wt.T @ ws).requires_grad_()
    w, b = (torch.tensor(p, dtype=torch.float32, requires_grad=True) for p in vars(start).values())
    sgd, adam = torch.optim.SGD([w, b], 0.01, 0.9), torch.optim.Adam([phi], 1e-3)
    labelled, (primary, auxiliary) = next(batches(200, 0)[0]), map(next, batches(200, 1))
    assert (len(primary), len(auxiliary), len({*primary, *auxiliary})) == (160, 40, 200)

    def step(rows, *optimisers):
        p = (((zt[rows] - zt.mean(0)) @ wt @ phi @ ws.T + zs.mean(0)) @ w + b).softmax(1)
        balance = torch.nn.functional.binary_cross_entropy(p.mean(0), torch.full((3,), 1 / 3))
        loss = 0.1 * -(p * p.log()).sum(1).mean() + 0.1 * balance + (wt @ phi - ws).square().sum()
        loss += torch.nn.functional.cross_entropy(
            zs[labelled] @ w + b, torch.tensor(labels[labelled])
        )
        sgd.zero_grad(), adam.zero_grad(), loss.backward()
        for optimiser in optimisers:
            optimiser.step()

    for _ in range(2):
        for _ in range(4):
            step(primary, sgd, *[adam] * (method == "joint"))
        for _ in range(4 * (method == "alternating")):
            step(auxiliary, adam)
    assert classifier.weight == pytest.approx(w.detach().numpy(), abs=1e-4)
    assert history[-1][0] == pytest.approx(phi.detach().numpy(), abs=1e-4)
    assert (linalg.norm(history[-1][0] - history[0][0]) > 1e-3) == (method != "independent")
    expected = (zt - zt.mean(0)) @ wt @ phi.detach() @ ws.T + zs.mean(0)
    assert aligner.mapping()(target) == pytest.approx(expected.numpy(), abs=1e-3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_nearest_neighbor_matches_scikit_learn(metric):
    from sklearn.neighbors import KNeighborsClassifier

    rows, labels, queries = cloud(0) - cloud(0).mean(0), np.arange(200) % 7, cloud(1)
    ours = fit_nearest_neighbor(rows, labels, AlignSettings(neighbor_metric=metric))
    expected = KNeighborsClassifier(1, metric=metric).fit(rows, labels).predict(queries)
    assert (ours(queries).argmax(1) == expected).all()


def test_em_recovers_the_shares_of_a_gaussian_mixture():
    rng, means = np.random.default_rng(0), np.array([-2.0, 0.0, 2.0])
    points = rng.normal(rng.choice(means, 20_000, p=[0.7, 0.3, 0]))
    likelihood = stats.norm.pdf(points[:, None], means)
    estimate = em_shares(likelihood / likelihood.sum(1, keepdims=True))
    assert estimate == pytest.approx([0.7, 0.3, 0], abs=0.02)


def test_metrics_by_hand():
    predicted, truth = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, -1])
    assert mean_class_accuracy(predicted, truth) == 0.75
    confidence = np.array([0.9, 0.9, 0.9, 0.5, 0.1])
    assert calibration_error(Predicted(predicted, confidence), truth) == pytest.approx(1.2 / 4)
