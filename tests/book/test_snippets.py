"""The code that the chapters show without running it, and the way chapter 14 asks a model."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pbcl
from tests.book.chapters import executed, holding
from tests.helpers import ROOT, random_predictions
from tools import notebooks

FENCED = r"(?s)```\w+\n(.*?)```"
ANSWERS = ["yes", "maybe", "no"]
# Solutions are run by tests/teaching/test_exercises.py.
SNIPPETS = [
    code
    for path in notebooks.chapters()
    for cell in notebooks.read(path)["cells"]
    if cell["cell_type"] == "markdown" and not notebooks.tagged(cell, "solution")
    for code in re.findall(FENCED, notebooks.text(cell))
]


def snippet(word, among=SNIPPETS):
    (code,) = (code for code in among if word in code)
    return code


def test_every_snippet_has_a_test():
    here = ["max_grad_norm", "def chat_scores", "def api_scores", "--by-class"]
    with_their_chapters_findings = ["pbcl predict $MODEL", "pbcl apply rule.json new.csv"]
    tested = [
        code for code in SNIPPETS for word in here + with_their_chapters_findings if word in code
    ]
    assert set(SNIPPETS) - set(tested) == set()


def test_chapter_11s_commands_work_as_typed(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pbcl.save_predictions(random_predictions(0, 1000, sharpness=2), "validation.csv")
    for line in snippet("--by-class").splitlines():
        assert command(*line.split()[1:])[0] == 0, line
    assert pbcl.load_calibrator("calibrator.json").method == "vector"


def test_the_snippet_that_turns_clipping_off():
    from transformers import TrainingArguments

    given = executed([snippet("max_grad_norm")], TrainingArguments=TrainingArguments)
    assert given.arguments.max_grad_norm == 0


@pytest.fixture
def tiny_t5(tmp_path, monkeypatch):
    """The chapter's `ask` on its stand-in, with fewer rows than a batch."""
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path))
    loads, *cells = holding(14, "MODEL =", "to_fit =", "def log_probabilities", "def ask")
    keeps_the_logging = re.sub(r"transformers\.logging.*", "", loads)
    return executed([keeps_the_logging, *cells, "pairs = pairs.head(3)"])


def test_whole_answers_are_scored_as_the_model_itself_scores_them(tiny_t5):
    answers = ["a man", "a dog runs", "no"]
    rows = tiny_t5.ask("Well?", answers)
    for text, scores in zip(tiny_t5.pairs["text"], rows.logits, strict=True):
        prompt = tiny_t5.tokenizer(f"{text}\nWell?", return_tensors="pt").input_ids
        for answer, score in zip(answers, scores, strict=True):
            wanted = tiny_t5.tokenizer(answer, add_special_tokens=False, return_tensors="pt")
            mean_loss = tiny_t5.model(prompt, labels=wanted.input_ids).loss.item()
            assert score == pytest.approx(-mean_loss * wanted.input_ids.shape[1], abs=1e-3)
    assert (rows.logits[:, 0] != rows.logits[:, 1]).all()


@pytest.mark.parametrize("answers", [["no", "no man", "yes"], ["yes", "no", "no"]])
def test_an_answer_that_could_never_win_is_refused(tiny_t5, answers):
    with pytest.raises(ValueError, match="begins with another"):
        tiny_t5.ask("Well?", answers)


BEFORE_THE_CHAT = """
import json, sys
import numpy as np, pandas as pd, torch, transformers
import pbcl
from pbcl.data.hub import model_available

if not model_available("HuggingFaceTB/SmolLM2-135M-Instruct"):
    sys.exit(77)
QUESTION = "Does the premise entail the hypothesis?"
pairs = pbcl.load_pairs("sample-test").iloc[::13]
pairs["text"] = "Premise: " + pairs["premise"] + "\\nHypothesis: " + pairs["hypothesis"]
"""
AFTER_THE_CHAT = """
prompts = pairs["text"] + f"\\n{QUESTION} Answer yes, maybe or no."
def share():
    scores = [chat_scores(one, ["yes", "maybe", "no"]) for one in prompts]
    return float(np.exp(scores).sum(axis=1).mean())
summed, words = share(), [chat_tokenizer.decode(token) for token in vocabulary]
print(json.dumps([summed, share()]))
"""


@pytest.mark.book
def test_the_chat_snippet_on_the_real_model():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= json.loads(os.environ["PBCL_TEST_HUB"])
    command = [sys.executable, "-c", BEFORE_THE_CHAT + snippet("def chat_scores") + AFTER_THE_CHAT]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("SmolLM2 cannot be reached")
    assert done.returncode == 0, done.stderr[-3000:]
    said, shares = done.stdout.splitlines()
    all_spellings, lower_case = json.loads(shares)
    assert re.fullmatch(r"Our answers hold \d\d% of the probability\.", said)
    assert all_spellings == pytest.approx(2 / 3, abs=0.1) and lower_case < 0.1


def completion(top):
    """As OpenAI documents a chat completion, where -9999 stands for "very unlikely"."""
    listed = [
        {"token": token, "logprob": np.log(p) if p else -9999.0, "bytes": list(token.encode())}
        for token, p in top.items()
    ]
    logprobs = {"content": [listed[0] | {"top_logprobs": listed}], "refusal": None}
    message = {"role": "assistant", "content": listed[0]["token"]}
    choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "length"}
    return {"object": "chat.completion", "choices": [choice]}


def by_the_chapter(tops, folder):
    def create(*, model, messages, max_completion_tokens, logprobs, top_logprobs):
        assert logprobs is True and 0 < top_logprobs <= 20
        text = json.dumps(completion(tops[int(messages[0]["content"])]))
        return json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))

    client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))
    api_scores = executed([snippet("def api_scores")]).api_scores
    return np.array([api_scores(client, "any", str(row), ANSWERS) for row in range(len(tops))])


def by_the_manual(tops, folder):
    lines = [json.dumps(completion(top) | {"gold": "Yes"}) for top in tops]
    (folder / "answers.jsonl").write_text("\n".join(lines), "utf-8")
    manual = (ROOT / "book/reference/files.md").read_text("utf-8")
    recipe = snippet("top_logprobs", re.findall(FENCED, manual))
    return executed([recipe.replace('["a", "b", "c", "d"]', repr(ANSWERS))]).predictions.logits


@pytest.fixture(params=[by_the_chapter, by_the_manual])
def read(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda tops: request.param(tops, tmp_path)


def test_an_apis_answers_are_all_scored(read):
    rows = [
        ({"Yes": 0.97, "no": 0.01, "The": 0.004}, [0.97, 0.002, 0.01]),
        ({"No": 0.5, " no": 0.2, "YES": 0.1, "Maybe": 0.1}, [0.1, 0.1, 0.7]),
        ({"Yes": 0.97}, [0.97, 0.015, 0.015]),
        ({"The": 0.9, "It": 0.02}, [0.01, 0.01, 0.01]),
        ({"No": 1.0, "Yes": 0.0}, [1e-12, 1e-12, 1.0]),
    ]
    tops, right = zip(*rows, strict=True)
    assert np.exp(read(tops)) == pytest.approx(np.array(right), rel=1e-5)


def test_unlisted_answers_do_not_wreck_batch_calibration(read):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=300)
    logits = rng.normal(size=(300, 8)) + np.array([3, -1, 1, 0, 0, 0, 0, 0])
    logits[np.arange(300), labels] += 3
    chances = pd.DataFrame(pbcl.Predictions(logits, None).probabilities)
    chances.columns = [*ANSWERS, *"vwxyz"]
    tops = [row.nlargest(5).to_dict() for _, row in chances.iterrows()]
    assert np.mean(["maybe" not in top for top in tops]) > 0.3

    def accuracy(scores):
        return ((scores - scores.mean(axis=0)).argmax(axis=1) == labels).mean()

    listed = read(tops)
    assert accuracy(listed) > (listed.argmax(axis=1) == labels).mean() + 0.15
    assert accuracy(listed) == pytest.approx(accuracy(logits[:, :3]), abs=0.03)
