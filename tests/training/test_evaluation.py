import numpy as np
import pytest
import torch
from transformers import EvalPrediction, Trainer

import pbcl
from tests.helpers import random_predictions, small_model
from tests.training.trainer_script import TOKENIZER, data, trainer


def test_compute_metrics_takes_batches_and_logs_names_that_trainer_minimises():
    rows = random_predictions(0, 30, sharpness=2)
    whole = pbcl.compute_metrics(EvalPrediction(rows.logits, rows.labels))
    assert whole["ece_loss"] == whole["ece"] == pbcl.score(rows)["ece"]
    batches, labels = (np.split(one, [8, 16]) for one in (rows.logits, rows.labels))
    for outputs in batches, [(batch, np.zeros(5)) for batch in batches]:
        assert pbcl.compute_metrics(EvalPrediction(outputs, labels)) == whole


@pytest.mark.parametrize("classes", [2, 3])
def test_what_may_not_be_logits_gets_nan_and_the_cause(classes):
    rows = random_predictions(0, 30, classes)
    usual = pbcl.compute_metrics((rows.logits, rows.labels))
    for outputs, cause in [
        (rows.predicted, "could be classes"),
        (rows.probabilities, "logits or probabilities"),
        (rows.logits * np.nan, "score is NaN"),
    ]:
        with pytest.warns(UserWarning, match=cause):
            logged = pbcl.compute_metrics((outputs, rows.labels))
        assert logged.keys() == usual.keys() and np.isnan(list(logged.values())).all()


def test_training_goes_on_while_one_logit_lies_between_0_and_1(tmp_path):
    torch.manual_seed(0)
    model = small_model("bert", len(TOKENIZER), id2label={0: "LABEL_0"})
    model.classifier.weight.data.zero_()
    model.classifier.bias.data.fill_(0.5)
    each_step = {"eval_strategy": "steps", "eval_steps": 1, "max_steps": 8, "learning_rate": 0.05}
    rows = data().map(lambda row: {"label": int(row["label"] == 0)})
    one = Trainer(
        model,
        trainer(tmp_path, **each_step).args,
        train_dataset=rows,
        eval_dataset=rows,
        processing_class=TOKENIZER,
        compute_metrics=pbcl.compute_metrics,
        compute_loss_func=lambda output, labels, **_: torch.nn.BCEWithLogitsLoss()(
            output.logits[:, 0], labels.float()
        ),
    )
    with pytest.warns(UserWarning, match="logits or probabilities"):
        one.train()
    logged = [entry["eval_ece"] for entry in one.state.log_history if "eval_ece" in entry]
    assert len(logged) == 8 and np.isnan(logged[0]) and 0 < logged[-1] < 1
