import numpy as np
import pytest
from scipy.special import expit

from atomlink.matching.calibration import Calibration


def test_overconfident_chances_are_corrected_and_the_threshold_keeps_its_promise():
    rng = np.random.default_rng(0)
    logits = rng.uniform(0, 12, 40_000)
    correct, is_match = rng.random(len(logits)) < expit(logits / 2), rng.random(len(logits)) < 0.5
    calibration = Calibration.fit(expit(logits[::2]), is_match[::2], correct[::2])
    confidence = calibration.confidence_of(expit(logits[1::2]), is_match[1::2])
    assert confidence == pytest.approx(expit(logits[1::2] / 2), abs=0.03)
    accepted = confidence >= calibration.threshold(confidence, 0.98)
    assert correct[1::2][accepted].mean() == pytest.approx(0.98, abs=0.005)
    assert calibration.threshold(np.array([0.6, 0.7]), 0.98) == np.inf
