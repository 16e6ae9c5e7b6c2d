import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from subalign.subspaces.basis import Basis, fit_basis
from subalign.subspaces.matching import grassmann_distance, greedy_plan, match, transport_plan
from subalign.subspaces.union import Union, fit_union, nearest_subspace

seeds, dims = st.integers(0, 1000), st.integers(1, 6)


def random_basis(seed, dim):
    return Basis(np.zeros(9), ortho_group.rvs(9, random_state=seed)[:, :dim], np.ones(dim))


@given(seeds, st.integers(1, 60), st.integers(1, 12), dims, st.booleans())
def test_bases_are_orthonormal(seed, count, width, dim, degenerate):
    rows = np.random.default_rng(seed).normal(size=(count, width))
    rows[:, width // 2 :] *= not degenerate
    vectors = fit_basis(rows, dim).vectors
    assert vectors.T @ vectors == pytest.approx(np.eye(vectors.shape[1]), abs=1e-5)


@given(seeds, dims, st.integers(2, 6))
def test_distance_is_symmetric_and_free_of_the_basis(seed, first_dim, second_dim):
    first, second = random_basis(seed, first_dim), random_basis(seed + 1, second_dim)
    turned = second.vectors @ ortho_group.rvs(second_dim, random_state=seed)
    distance = grassmann_distance(first, second)
    assert grassmann_distance(second, first) == pytest.approx(distance)
    assert grassmann_distance(first, Basis(second.mean, turned, second.variances)) == pytest.approx(
        distance
    )


def test_distance_between_a_line_and_a_space_that_holds_it():
    assert grassmann_distance(random_basis(0, 1), random_basis(0, 5)) == pytest.approx(2)


@given(seeds, st.integers(1, 120), dims, st.floats(0, 1))
def test_algorithm_1_ends_and_assigns_each_sample_once(seed, count, dim, tolerance):
    rows = np.random.default_rng(seed).normal(size=(count, 10))
    union, members = fit_union(rows, fit_basis(rows, dim), tolerance)
    assert len(members) == count
    assert set(members) == set(range(len(union.bases)))
    assert union.shares.sum() == pytest.approx(1)


@given(seeds)
def test_planted_subspaces_are_recovered(seed):
    rng, axes = np.random.default_rng(seed), ortho_group.rvs(30, random_state=seed)
    planted = [Basis(np.zeros(30), axes[:, 3 * i : 3 * i + 3], np.ones(3)) for i in range(3)]
    halves = [rng.normal(size=(60, 3)) * 3.0**-i @ b.vectors.T for i, b in enumerate(planted)]
    rows = np.concatenate([part for half in halves for part in (half, -half)])
    union, members = fit_union(rows, fit_basis(rows, 3), 0.1)
    assert (members == np.repeat([0, 1, 2], 120)).all()
    assert (nearest_subspace(rows, union.bases) == members).all()
    assert max(map(grassmann_distance, union.bases, planted)) < 0.01


def test_greedy_takes_the_closest_pair_and_transport_the_cheapest_whole():
    distances, halves = np.array([[1.0, 2.0], [2.0, 9.0]]), np.full(2, 0.5)
    assert greedy_plan(distances).tolist() == [[1, 0], [0, 1]]
    assert transport_plan(distances, halves, halves) == pytest.approx(
        np.array([[0, 0.5], [0.5, 0]])
    )


@given(seeds, dims, dims, st.sampled_from(["greedy", "transport"]))
def test_every_subspace_has_a_destination(seed, sources, targets, rule):
    source, target = (
        Union([random_basis(seed + start + i, 2) for i in range(count)], np.full(count, 1 / count))
        for start, count in ((0, sources), (10, targets))
    )
    matching = match(source, target, rule)
    assert matching.to_target.sum(1) == pytest.approx(np.ones(sources))
    assert matching.to_source.sum(0) == pytest.approx(np.ones(targets))
