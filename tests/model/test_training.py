"""What each model is shown, and what is computed only once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import Notices, row
from hypothesis import given
from hypothesis import strategies as st

from auditor import Audit
from auditor.model import frozen
from auditor.model.classifier import Classifier
from auditor.model.hardware import Hardware
from auditor.model.inputs import Batcher, Inputs
from auditor.model.runs import Runner
from auditor.model.settings import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, choose_settings, folds_of
from auditor.model.training import draw_steps
from auditor.predictions.classifying import with_encoder
from auditor.progress import SILENT

VERBS = ["married", "killed", "met"]


@pytest.fixture
def examples():
    rows = [row(f"Ann {VERBS[n % 3]} Bob in {1900 + n}", "Ann", "Bob", [*VERBS[:2], "P0"][n % 3]) for n in range(60)]
    return Audit("read").load(pd.DataFrame(rows)).examples


def out_of_fold(name, examples, **options):
    runner = Runner(Path(name), "P0", Hardware("cpu"), SILENT)
    return runner.out_of_fold(choose_settings(epochs=3, batch_size=8, **options), examples).probabilities


@pytest.mark.parametrize("preset", ["fast", "thorough"])
def test_a_folds_own_labels_change_every_prediction_but_its_own(examples, encoder, preset):
    last = folds_of(examples, 3, 0) == 2  # whatever the earlier folds' models learned would show in the last
    for name, fold in (("last", last), ("first", folds_of(examples, 3, 0) == 0)):
        relabelled = examples.assign(label=examples["label"].mask(fold, "killed"))
        before = out_of_fold("given", examples, encoder=encoder, preset=preset)
        change = np.abs(out_of_fold(name, relabelled, encoder=encoder, preset=preset) - before).max(1)
        assert change[fold].max() < 1e-5 and change[~fold].min() > 1e-3


@pytest.mark.parametrize(("kept_bytes", "reads"), [(frozen.KEPT_BYTES, 60), (300_000, 180)])
def test_a_frozen_encoder_reads_a_sentence_once_or_if_memory_is_short_once_a_fold(
    examples, encoder, monkeypatch, kept_bytes, reads
):
    read, passages = frozen.FrozenStates._read, []
    monkeypatch.setattr(frozen, "KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(frozen.FrozenStates, "_read", lambda *given: passages.extend(given[2]) or read(*given))
    probabilities = out_of_fold("run", examples, encoder=encoder)
    assert reads / 2 < len(passages) <= reads
    assert (np.array(["P0", "killed", "married"])[probabilities.argmax(1)] == examples["label"]).mean() > 0.9


def test_folds_that_train_side_by_side_predict_as_they_do_in_turn(examples, encoder):
    before, found = torch.get_num_threads(), []
    try:
        for cores in (1, 2):
            torch.set_num_threads(cores)
            found.append(out_of_fold(f"on {cores}", examples, encoder=encoder))
            assert torch.get_num_threads() == cores
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(*found, atol=1e-4)


def steps_for(passage, is_negative, **options):
    passages = [np.zeros(5 + at % 7) for at in range(passage.max() + 1)]
    inputs = Inputs(passages, passage, np.zeros((len(passage), 4)), mentions=[], entities=np.zeros((0, 2), int))
    batcher = Batcher(inputs, 0, torch.device("cpu"))
    settings = choose_settings(**options)
    return draw_steps(settings, settings.schedule(pd.DataFrame({"text": passage})), batcher, is_negative)


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), min_size=1), st.integers(1, 3), st.integers(1, 5))
def test_the_steps_show_every_relation_once_an_epoch_in_batches_of_whole_passages(rows, epochs, batch_size):
    numbers, is_negative = map(np.array, zip(*rows, strict=True))
    passage = np.unique(numbers, return_inverse=True)[1]
    steps = steps_for(passage, is_negative, epochs=epochs, batch_size=batch_size)
    shown = np.bincount(np.concatenate(steps.rows), minlength=len(rows))
    assert (shown[~is_negative] == epochs).all() and shown.max() <= epochs
    assert all(0 < len(set(passage[step])) <= batch_size for step in steps.rows)
    assert steps.negative_rate < 1 or (shown == epochs).all()


def test_the_steps_draw_the_share_of_negatives_that_they_report():
    passage = np.arange(20_000) // 20
    is_negative = (np.arange(20_000) % 20 > 0) | (passage % 2 == 1)
    steps = steps_for(passage, is_negative, epochs=4)
    drawn = np.concatenate(steps.rows)
    assert is_negative[drawn].sum() / (4 * is_negative.sum()) == pytest.approx(steps.negative_rate, rel=0.05)
    assert steps.negative_rate < 0.2
    assert steps_for(passage, is_negative, preset="paper").negative_rate == 1
    assert len(steps_for(passage, is_negative, max_steps=7).rows) == 7


def test_training_needs_no_operation_that_apple_silicon_lacks(examples, encoder, monkeypatch):
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *given: False)
    monkeypatch.delattr(torch.nn.functional, "embedding_bag")
    assert np.isfinite(out_of_fold("run", examples, encoder=encoder, max_steps=1)).all()


def test_the_language_chooses_the_encoder_unless_the_user_has(examples):
    korean, notices = pd.DataFrame({"text": ["서울은 대한민국의 수도이며 가장 큰 도시이다."]}), Notices()
    assert with_encoder(choose_settings(), examples, notices).encoder == ENGLISH_ENCODER
    assert with_encoder(choose_settings(encoder=ENGLISH_ENCODER), korean, notices).encoder == ENGLISH_ENCODER
    assert not notices.text
    assert with_encoder(choose_settings(), korean, notices).encoder == MULTILINGUAL_ENCODER
    assert "code ko" in notices.text


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_lower_precision_moves_the_states_a_little_and_never_a_loaded_models(
    examples, encoder, monkeypatch, precision
):
    hardware = Hardware("cpu")
    if precision == "int8" and hardware.precision == "fp32":
        pytest.skip("this is no x86 processor")
    hardware.precision = precision

    def states(made=lambda model: model):
        model = made(Classifier.untrained(choose_settings(encoder=encoder), ["P0"], "P0"))
        batcher = model.batcher(examples[:9], hardware.device)
        model.frozen.prepare(batcher.inputs.passages, hardware)
        return batcher.batch(np.arange(9)).frozen

    full = states()
    monkeypatch.setattr(frozen, "QUICK_FROM_TOKENS", 0)
    assert 0 < (states() - full).std() < 0.05 * full.std()
    assert torch.equal(states(Classifier.exactly), full)
