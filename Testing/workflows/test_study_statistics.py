"""The study's statistics against SciPy's and scikit-learn's."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from cephalo.workflows.study import statistics


def predictions(subjects, seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, subjects, p=[0.33, 0.33, 0.09, 0.25])
    guesses = rng.choice(4, (2, subjects))
    return truth, *np.where(rng.random((2, subjects)) < [[0.6], [0.5]], truth, guesses)


def difference(truth, first, second, axis=-1):
    """Of the scores, written out apart from the code under test, for SciPy to resample."""

    def scores(called):
        each = np.arange(4).reshape(4, *[1] * called.ndim)
        support, hits = (truth == each).sum(-1), ((truth == each) & (called == each)).sum(-1)
        f1 = 2 * hits / np.maximum(support + (called == each).sum(-1), 1)
        return np.array([(truth == called).mean(-1), f1.mean(0), (f1 * support).sum(0) / n, *f1])

    n = first.shape[-1]
    return scores(first) - scores(second)


def test_scores_are_scikit_learns():
    truth, called, _ = predictions(300, 0)
    called[called == 2] = 0
    f1 = [metrics.f1_score(truth, called, average=how) for how in ("macro", "weighted", None)]
    expected = [metrics.accuracy_score(truth, called), *f1[:2], *f1[2]]
    assert statistics.scores(truth, called, 4) == pytest.approx(expected)
    assert (statistics.confusion(truth, called, 4) == metrics.confusion_matrix(truth, called)).all()


def test_mcnemar_gives_the_papers_p_and_scipys():
    assert round(statistics.mcnemar(55, 50), 3) == 0.696 and statistics.mcnemar(0, 0) == 1
    for one, other in ((55, 50), (3, 17), (9, 9), (0, 4)):
        expected = stats.binomtest(one, one + other).pvalue
        assert statistics.mcnemar(one, other) == pytest.approx(expected)


def test_permutations_give_scipys_exact_p():
    truth, first, second = predictions(14, 3)
    exact = stats.permutation_test(
        (first, second),
        lambda a, b, axis: np.moveaxis(difference(truth, a, b), 0, -1)[..., 1],
        permutation_type="samples",
        n_resamples=np.inf,
    )
    p = statistics.Paired(truth, first, second, 4).permutation_p(np.random.default_rng(0))
    assert 0.05 < exact.pvalue < 0.95 and p[1] == pytest.approx(exact.pvalue, abs=0.005)
    alone = [((a == truth) & (b != truth)).sum() for a, b in ((first, second), (second, first))]
    assert p[0] == pytest.approx(statistics.mcnemar(*alone), abs=0.005)


def test_intervals_are_scipys():
    data, rng = predictions(300, 1), np.random.default_rng(0)
    expected = stats.bootstrap(data, difference, paired=True, method="percentile", random_state=1)
    pair = statistics.Paired(*data, 4)
    assert pair.delta == pytest.approx(difference(*data))
    found = pair.bootstrap_interval(rng)
    assert found == pytest.approx(np.transpose(expected.confidence_interval), abs=0.012)


def test_equal_pipelines_do_not_differ():
    truth, called, _ = predictions(30, 2)
    pair, rng = statistics.Paired(truth, called, called, 4), np.random.default_rng(0)
    assert (pair.permutation_p(rng) == 1).all() and not pair.bootstrap_interval(rng).any()
