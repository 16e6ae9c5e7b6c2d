import numpy as np
import pytest
import skada
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from subalign import AdaptiveClassifier, MultiSubspaceAlignment, SubalignError, SubspaceAlignment
from support import blobs

SOURCE, TARGET = blobs(), blobs(shift=0.6, seed=1)
X = np.concatenate([SOURCE[0], TARGET[0]]).astype(float)
Y = np.concatenate([SOURCE[1], np.full(150, -1)])
DOMAIN = np.repeat([1, -2], 150)


def test_subspace_alignment_equals_skadas_up_to_sign():
    order = np.random.default_rng(0).permutation(300)
    ours, theirs = (
        estimator(n_components=5).fit_transform(X[order], Y[order], sample_domain=DOMAIN[order])
        for estimator in (SubspaceAlignment, skada.SubspaceAlignmentAdapter)
    )
    assert ours * np.sign((ours * theirs).sum(0)) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    "steps",
    [
        (SubspaceAlignment(5), KNeighborsClassifier(1)),
        (MultiSubspaceAlignment(5), KNeighborsClassifier(1)),
        (StandardScaler(), AdaptiveClassifier()),
    ],
)
def test_in_a_skada_pipeline(steps):
    pipeline = clone(skada.make_da_pipeline(*steps)).fit(X, Y.copy(), sample_domain=DOMAIN)
    assert (pipeline.predict(TARGET[0]) == TARGET[1]).mean() > 0.85
    assert pipeline.score(*TARGET, sample_domain=DOMAIN[150:]) > 0.85


def test_last_in_a_scikit_learn_pipeline_with_words_for_labels():
    words = np.array(list("abcde?"))
    pipeline = make_pipeline(StandardScaler(), AdaptiveClassifier())
    pipeline.fit(X, words[Y], sample_domain=DOMAIN)
    assert pipeline.classes_.tolist() == list("abcde")
    assert pipeline.score(TARGET[0], words[TARGET[1]]) > 0.9
    assert pipeline.predict_proba(TARGET[0]).sum(1) == pytest.approx(np.ones(150))


@pytest.mark.parametrize("kind", [SubspaceAlignment, MultiSubspaceAlignment, AdaptiveClassifier])
def test_parameters_and_errors(kind):
    estimator = clone(kind().set_params(n_components=np.int64(3)))
    assert estimator.get_params()["n_components"] == 3
    with pytest.raises(SubalignError, match="sample_domain"):
        estimator.fit(*SOURCE)
    with pytest.raises(SubalignError, match="limit of 32"):
        kind(n_components=99).fit(X, Y, DOMAIN)


def test_after_fitting_no_domain_means_target():
    fitted = SubspaceAlignment(4).fit(X, Y)
    assert fitted.transform(TARGET[0]) == pytest.approx(fitted.transform(X, DOMAIN)[150:], abs=1e-5)
    assert fitted.transform(SOURCE[0]) != pytest.approx(fitted.transform(X, DOMAIN)[:150], abs=0.1)
