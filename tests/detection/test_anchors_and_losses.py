import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from custom_components.detection import (
    Anchors,
    BalancedCrossEntropy,
    DetectionLoss,
    Focal,
    HardestNegatives,
    Matcher,
)
from custom_components.detection.anchors import decode, encode
from custom_components.detection.losses import PatchTruth
from custom_components.errors import InputError
from custom_components.geometry import cube_iou

RES18, PYRAMID = Anchors([4], [[5, 10, 20]]), Anchors([1, 2, 4, 8], [[4], [8], [16], [32]])
SHAPE, NONE = (32, 16, 48), np.empty((0, 4))
cubes = st.tuples(st.floats(0, 31), st.floats(0, 15), st.floats(0, 47), st.floats(3, 35)).map(np.array)
layouts = st.sampled_from([RES18, PYRAMID])


def every_anchor(anchors):
    return anchors.cubes(SHAPE, np.arange(anchors.level_starts(SHAPE)[-1]))


def test_anchors_sit_at_the_middle_of_their_cells():
    assert every_anchor(RES18)[[0, 2, 3, -1]].tolist() == [
        [1.5, 1.5, 1.5, 5],
        [1.5, 1.5, 1.5, 20],
        [1.5, 1.5, 5.5, 5],
        [29.5, 13.5, 45.5, 20],
    ]
    assert PYRAMID.level_starts((128,) * 3)[-1] == 2_396_160


@given(layouts, cubes)
def test_touching_equals_the_iou_with_every_anchor(anchors, cube):
    numbers, iou = anchors.touching(SHAPE, cube)
    dense = np.zeros(anchors.level_starts(SHAPE)[-1])
    dense[numbers] = iou
    np.testing.assert_allclose(dense, cube_iou(every_anchor(anchors), cube), atol=1e-12)


@given(layouts, cubes, st.sampled_from([Matcher(), Matcher(0.5, 0.05, 0.75, True)]))
def test_every_nodule_has_a_positive_whose_offsets_decode_to_it(anchors, cube, matcher):
    matches = matcher(anchors, SHAPE, cube[None], NONE)
    assert matches.class_weight.sum() == pytest.approx(1)
    assert cube_iou(every_anchor(anchors), cube).argmax() in matches.anchor
    decoded = decode(matches.offsets, anchors.cubes(SHAPE, matches.anchor))[matches.box_weight > 0]
    np.testing.assert_allclose(decoded, np.broadcast_to(cube, decoded.shape), atol=1e-9)


def test_offsets():
    assert encode(np.array([[12, 10, 5, 20.0]]), np.array([[10, 10, 10, 10.0]])).tolist() == [
        [0.2, 0, -0.5, math.log(2)]
    ]


def gradient(truth, hot):
    """The loss's pull on each anchor's logit, where the ``hot`` anchors fire."""
    prediction = torch.zeros(1, len(every_anchor(RES18)), 5)
    prediction[0, :, 0] = torch.where(torch.from_numpy(hot), 5.0, -5.0)
    loss = DetectionLoss(RES18, Matcher(), HardestNegatives(4, None), BalancedCrossEntropy())
    loss(prediction.requires_grad_().mT, [truth]).mean().backward()
    return prediction.grad[0, :, 0].numpy()


def test_an_ignored_finding_is_neither_positive_nor_mined():
    finding = np.array([[14, 8, 20, 10.0]])
    hot = np.linalg.norm(every_anchor(RES18)[:, :3] - finding[0, :3], axis=1) < 5
    assert gradient(PatchTruth(SHAPE, NONE, NONE), hot)[hot].max() > 0
    assert not gradient(PatchTruth(SHAPE, NONE, finding), hot)[hot].any()
    assert gradient(PatchTruth(SHAPE, finding, finding), hot).min() < 0  # A label outranks it.


def test_a_nodule_centred_outside_the_patch_is_ignored():
    matches = Matcher()(RES18, SHAPE, np.array([[-2, 8, 20, 12.0]]), NONE)
    assert len(matches.anchor)
    assert not matches.class_weight.any()


def test_mining_takes_the_hardest_of_the_batch_from_the_pool():
    logits = torch.arange(2000.0).view(2, 1000)
    negative = logits != 1999
    assert sorted(HardestNegatives(2, None)(logits, negative).tolist()) == [1995, 1996, 1997, 1998]
    pooled = HardestNegatives(2, 10)(logits, negative)
    assert len(pooled) == 4
    assert 1000 <= pooled.min() < 1990


def test_the_classification_terms():
    positives, weights, negatives = torch.tensor([0.0]), torch.ones(1), torch.tensor([math.log(3), 0.0])
    balanced = sum(part.sum() for part in BalancedCrossEntropy()(positives, weights, negatives))
    assert balanced == pytest.approx(math.log(2) / 2 + (math.log(4) + math.log(2)) / 4)
    focal = sum(part.sum() for part in Focal(2, 0.25)(positives, weights, negatives))
    assert focal == pytest.approx(0.25 * 0.25 * math.log(2) + 0.75 * (0.5625 * math.log(4) + 0.25 * math.log(2)))


def test_a_patchs_own_loss_is_for_each_of_its_nodules():
    one, other = [5.5, 5.5, 5.5, 5.0], [21.5, 5.5, 37.5, 5.0]
    truths = [PatchTruth(SHAPE, np.array(nodules).reshape(-1, 4), NONE) for nodules in ([one], [one, other], [])]
    prediction = torch.zeros(3, len(every_anchor(RES18)), 5)
    prediction[..., 0] = -10
    loss = DetectionLoss(RES18, Matcher(), HardestNegatives(), Focal())
    assert loss(prediction.mT, truths).mean() == pytest.approx(2.5, abs=0.01)
    assert loss.patch_losses == pytest.approx([2.5, 2.5, 0], abs=0.01)


def test_anchors_that_do_not_fit_the_network_are_an_error():
    with pytest.raises(InputError, match="scores 7 anchors"):
        DetectionLoss(RES18, Matcher(), HardestNegatives(), Focal())(
            torch.zeros(1, 5, 7), [PatchTruth(SHAPE, NONE, NONE)]
        )
