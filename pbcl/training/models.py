"""Loading and saving Hugging Face classifiers with the right class names."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import cached_file, logging

from pbcl.classes import CLASSES, TWO_CLASSES, as_nli, matching_columns, nli_order, numbered
from pbcl.data.hub import TINY, model_available, on_hub, why_unreachable
from pbcl.errors import InputError, Unreachable, first_line, notice, option, quoted
from pbcl.training.tiny import tiny_model, tiny_tokenizer

ADAPTER = "adapter_config.json"


def load_tokenizer(name: str, to_train: bool = False) -> Any:
    if name == TINY:
        return tiny_tokenizer()
    if (adapter := _settings(name, ADAPTER)) and not _settings(name, "tokenizer_config.json"):
        name = adapter["base_model_name_or_path"]
    tokenizer = _pretrained(AutoTokenizer, name)
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer files. Save the tokenizer beside the model.")
    if to_train and tokenizer.pad_token_id is None:
        raise InputError(f"The tokenizer of {name} has no padding token. Use an encoder model.")
    return tokenizer


def new_classifier(name: str, seed: int) -> Any:
    """An encoder with a head for NLI, which is new unless the checkpoint has one by name."""
    torch.manual_seed(seed)  # before the head is drawn
    if name == TINY:
        return name_classes(tiny_model(len(tiny_tokenizer())), CLASSES)
    config = _pretrained(AutoConfig, name)
    order = nli_order(_class_names(config)) or CLASSES
    config.num_labels = len(order)
    model, _ = _classifier(name, config=config, ignore_mismatched_sizes=True)
    return name_classes(model, order)


def load_classifier(name: str) -> Any:
    """Any fine-tuned classifier of one label a row. An adapter comes merged into its base."""
    adapter = _settings(name, ADAPTER)
    model, missing = _merged_adapter(name, adapter) if adapter else _classifier(name)
    if missing:
        raise InputError(f"{name} is not a fine-tuned classifier: it lacks {quoted(min(missing))}.")
    task, has_one_logit = model.config.problem_type, model.config.num_labels == 1
    if task == "regression" or (task == "multi_label_classification" and not has_one_logit):
        raise InputError(f"{name} is for {task}, and pbcl is for one label a row.")
    return model.eval()


def trained_classifier(name: str, classes: Sequence[str] | None = None) -> Any:
    """A fine-tuned NLI checkpoint. `classes` gives its order where its own names do not."""
    model = load_classifier(name)
    return name_classes(model, nli_checkpoint_classes(name, _class_names(model.config), classes))


def save_classifier(model: Any, tokenizer: Any, folder: Path) -> None:
    try:
        with _quiet():
            _contiguous(model).save_pretrained(folder)
            tokenizer.save_pretrained(folder)
    except Exception as error:  # their Rust writers do not raise OSError on a full disk
        raise OSError(f"Cannot save the model in {folder.parent}: {first_line(error)}") from error
    for file in folder.glob("*.safetensors"):  # written for their owner alone, whatever the umask
        shutil.copymode(folder / "config.json", file)


def class_order(model: Any) -> list[str]:
    """A single logit is that of the second of two classes."""
    names = _class_names(model.config)
    if len(names) > 1:
        return names
    return ["0", "1"] if numbered(names) else [f"not_{names[0]}", names[0]]


def checkpoint_classes(own: Sequence[str], classes: Sequence[str] | None) -> list[str]:
    """A checkpoint's classes in the order of its outputs: its `own`, or the user's for them."""
    if classes is None:
        return list(own)
    given, in_order = list(map(str, classes)), list(range(len(own)))
    if not len(own) == len(given) == len(set(given)):
        raise InputError(
            f"{option('classes')} must name each of the model's {len(own)} classes once."
        )
    if not numbered(own) and matching_columns(given, own) not in (None, in_order):
        raise InputError(
            f"{option('classes')} contradicts the model's own order, {quoted(', '.join(own))}."
        )
    return given


def nli_checkpoint_classes(
    model: str, own: Sequence[str], classes: Sequence[str] | None
) -> tuple[str, ...]:
    """The same for a checkpoint that has to be one for NLI."""
    if len(own) not in (2, 3):
        raise InputError(f"{model} has {len(own)} classes; an NLI model has 2 or 3.")
    order = as_nli(own if classes is None else classes)
    if order is None or len(order) != len(own):
        expected = CLASSES if len(own) == 3 else TWO_CLASSES
        raise InputError(
            f"{model} calls its classes {quoted(', '.join(own))}. Give their order with "
            f"{option('classes')}, naming each of {', '.join(expected)} once."
        )
    if as_nli(own) not in (None, order):
        raise InputError(f"{option('classes')} contradicts the names in {model}: {', '.join(own)}.")
    return order


def with_two_classes(logits: torch.Tensor) -> torch.Tensor:
    return logits if logits.shape[1] > 1 else torch.cat([torch.zeros_like(logits), logits], dim=1)


def name_classes(model: Any, order: Sequence[str]) -> Any:
    model.config.id2label = dict(enumerate(order))
    model.config.label2id = {name: number for number, name in enumerate(order)}
    model.config.problem_type = "single_label_classification"
    return model


def default_prompt(name: str) -> str:
    """What a sentence-transformers `CrossEncoder` puts before its first text."""
    settings = _settings(name, "config_sentence_transformers.json")
    if prompt := (settings.get("prompts") or {}).get(settings.get("default_prompt_name")):
        notice(f"The model's default prompt {quoted(prompt)} is put before each row.")
    return prompt or ""


def token_limit(config: Any, tokenizer: Any) -> int:
    """The most tokens that the model can read."""
    positions = getattr(config, "max_position_embeddings", -1)
    if positions <= 0:
        return min(tokenizer.model_max_length, 512)
    if tokenizer.model_max_length <= positions:
        return tokenizer.model_max_length
    # RoBERTa and its kin keep two positions for themselves.
    return positions if config.model_type in ("bert", "electra") else positions - 2


def _classifier(name: str, **options: Any) -> tuple[Any, set[str]]:
    """The model in float32, whatever it was saved in, and the weights that the checkpoint lacks."""
    options |= {"dtype": torch.float32, "output_loading_info": True}
    model, loading = _pretrained(AutoModelForSequenceClassification, name, **options)
    return _contiguous(model), set(loading["missing_keys"])


def _contiguous(model: Any) -> Any:
    """Fix ELECTRA's transposed weights, which cannot be saved and train wrongly on Apple's GPU."""
    for weight in model.parameters():
        weight.data = weight.data.contiguous()
    return model


def _merged_adapter(name: str, adapter: dict[str, Any]) -> tuple[Any, set[str]]:
    if not find_spec("peft"):
        raise InputError(
            f"{name} is an adapter. Install peft, or merge it into its base model with "
            "merge_and_unload() and save that."
        )
    from peft import PeftModel, load_peft_weights

    base, weights = adapter["base_model_name_or_path"], load_peft_weights(name, device="cpu")
    own = {key.removeprefix("base_model.model."): value for key, value in weights.items()}
    config = _pretrained(AutoConfig, name if _settings(name, "config.json") else base)
    # An adapter does not say how many classes it has, but its head shows it.
    heads = [f"{layer}.weight" for layer in ("classifier", "classifier.out_proj", "score")]
    if head := next((key for key in heads if key in own), None):
        config.num_labels = len(own[head])
    model, missing = _classifier(base, config=config, ignore_mismatched_sizes=head is not None)
    try:
        merged = PeftModel.from_pretrained(model, name, torch_device="cpu").merge_and_unload()
    except Exception as error:  # not every kind of adapter can be merged
        # peft refuses every adapter beside an old torchao, such as Colab's.
        fix = " pbcl does not need it: run `pip uninstall torchao`, and restart Python."
        cause = first_line(error) + (fix if "torchao" in str(error) else "")
        raise InputError(f"Cannot merge the adapter {name}: {cause}") from error
    return merged.requires_grad_(), missing - own.keys()


def _class_names(config: Any) -> list[str]:
    return [str(config.id2label[number]) for number in sorted(config.id2label)]


def _settings(name: str, file: str) -> dict[str, Any]:
    """One of a model's JSON files, or nothing if it has none such."""
    try:
        path = cached_file(name, file, local_files_only=Path(name).is_dir() or not on_hub(name))
    except (OSError, ValueError):
        return {}
    try:
        return json.loads(Path(path).read_bytes()) if path else {}
    except ValueError as error:
        raise InputError(f"Cannot load the model {name}: {file}: {first_line(error)}") from None


def _pretrained(loader: Any, name: str, **options: Any) -> Any:
    if not model_available(name):
        raise Unreachable(
            f"The model {name} is neither a folder nor on the hub ({why_unreachable(name)})."
        )
    local = Path(name).is_dir() or not on_hub(name)
    try:
        with _quiet():
            return loader.from_pretrained(name, local_files_only=local, **options)
    except Exception as error:  # a wrong or damaged checkpoint surfaces as many types
        raise InputError(f"Cannot load the model {name}: {first_line(error)}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the report that a new head is untrained, which is the point of fine-tuning."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
