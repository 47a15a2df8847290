"""The statistics of ``validate`` against published worked examples."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from cephalo.workflows.validation.agreement import Bootstrap, agreement, icc, kappa
from cephalo.workflows.validation.classes import as_coarse_as, class_agreement

WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]


def test_shrout_and_fleiss_1979():
    table = [(9, 2, 5, 8), (6, 1, 3, 2), (8, 4, 6, 8), (7, 1, 2, 6), (10, 5, 6, 9), (6, 2, 4, 7)]
    value, interval = icc(np.array(table, float))
    assert value == pytest.approx(0.2898, abs=5e-5)
    assert interval == pytest.approx((0.02, 0.76), abs=5e-3)


def test_bland_and_altman_1986():
    found = agreement(np.array([*WRIGHT, np.nan]), np.array([*MINI, 400]))
    assert found.subjects == 17
    assert (found.bias, found.sd) == pytest.approx((-2.1, 38.8), abs=0.05)
    assert found.limits == pytest.approx((-78.10, 73.86), abs=0.005)
    assert found.bias_ci == pytest.approx((-22.0, 17.8), abs=0.05)
    assert found.dahlberg == pytest.approx(26.63, abs=0.005)


def test_kappa():
    assert kappa(np.array([[20, 5], [10, 15]])) == pytest.approx(0.4)
    truth, answers = np.random.default_rng(0).choice(["I", "II", "IIIA"], (2, 50)).tolist()
    bootstrap = Bootstrap([str(n) for n in range(51)], 0)
    found = class_agreement([*truth, "I"], [*answers, None], bootstrap)
    assert found["kappa"] == pytest.approx(cohen_kappa_score(truth, answers))
    assert (found["subjects"], found["without_answer"]) == (50, 1)
    assert found["kappa_ci"][0] < found["kappa"] < found["kappa_ci"][1]
    assert as_coarse_as(["I", "III"], ["IIIA", "II"]) == ["III", "II"]


def test_what_cannot_be_computed_is_none():
    same, varied = np.full(5, 3.0), np.arange(5.0)
    assert agreement(same, same).icc is None and agreement(varied, varied).icc == 1
    assert agreement(varied + 1, varied).icc == pytest.approx(5 / 6)
    assert agreement(same[:1], varied[:1]).limits is None and agreement(same * np.nan, same) is None
    assert class_agreement(["I"] * 3, ["I"] * 3, Bootstrap([*"abc"], 0))["kappa"] is None


def test_the_bootstrap_resamples_people_and_not_their_points_or_visits():
    means = np.random.default_rng(0).normal(2, 1, (100, 1))
    people = [f"p{n}" for n in range(100)]
    ((low, high),) = Bootstrap(people, 0).mean_intervals(29 * means, np.full((100, 1), 29))
    assert high - low == pytest.approx(2 * 1.96 * means.std() / 10, rel=0.08)
    twice = Bootstrap(people + people[::-1], 0)
    (again,) = twice.mean_intervals(np.vstack([means, means[::-1]]), np.ones((200, 1)))
    assert again == pytest.approx((low, high))
