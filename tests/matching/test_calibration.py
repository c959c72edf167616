import numpy as np
import pytest
from scipy.special import expit

from atomlink.matching.calibration import Calibration


def test_overconfident_chances_are_corrected_so_that_confidence_keeps_its_promise():
    rng = np.random.default_rng(0)
    logits = rng.uniform(0, 12, 40_000)
    correct, is_match = rng.random(len(logits)) < expit(logits / 2), rng.random(len(logits)) < 0.5
    calibration = Calibration.fit(expit(logits[::2]), is_match[::2], correct[::2])
    confidence = calibration.confidence_of(expit(logits[1::2]), is_match[1::2])
    assert confidence == pytest.approx(expit(logits[1::2] / 2), abs=0.03)
    assert correct[1::2][confidence >= 0.98].mean() >= 0.98
    assert calibration.has_reached(0.98)
    assert not Calibration.unfitted().has_reached(0.5)
    assert not Calibration.fit(np.array([0.9, 0.8]), np.ones(2, bool), np.array([False, True])).has_reached(
        0.98
    )
