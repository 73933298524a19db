"""What a user can set. One definition serves the command line, lorimer.toml and the Python API."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from lorimer.budget import Caps
from lorimer.errors import InputError, nearest
from lorimer.parsing import parse_toml, validate

FILE = Path("lorimer.toml")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?)\s*([smhd]?)\s*"


def seconds(span: str) -> float:
    total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, span))
    if len(span) > 24 or not re.fullmatch(f"(?:{_SPAN})+", span) or not total:
        raise ValueError("Write a time above zero, such as 90s, 20m, 2h or 1h30m")
    return total


def dollars(price: str | None) -> tuple[float, float, float | None] | None:
    if price is None:
        return None
    if not re.fullmatch(r"\s*\d*\.?\d+\s*(,\s*\d*\.?\d+\s*){1,2}", price):
        raise ValueError("Write dollars per million tokens as IN,OUT or IN,OUT,CACHED, such as 3,15,0.3")
    fresh, output, *cached = map(float, price.split(","))
    return fresh, output, cached[0] if cached else None


def _span(value: Any) -> str:
    seconds(text := str(value).strip())
    return text


def _price(value: Any) -> str:
    dollars(text := ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
    return text


Span = Annotated[str, BeforeValidator(_span)]
Price = Annotated[str, BeforeValidator(_price)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Paths = Annotated[Names, AfterValidator(lambda names: [str(Path(name).absolute()) for name in names])]
NameOrTable = Annotated[
    str, BeforeValidator(lambda value: json.dumps(value, default=str) if isinstance(value, dict) else value)
]


class BudgetOptions(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False, frozen=True, defer_build=True)

    max_cost: float | None = Field(default=None, gt=0)
    """Hard cap on the whole run, in dollars."""
    max_tokens: int | None = Field(default=None, gt=0)
    """Hard cap on input and output tokens together."""
    max_rollouts: int | None = Field(default=None, gt=0)
    """Hard cap on rollouts that make a live model call."""
    max_time: Span | None = None
    """Hard cap on running time, such as 20m or 2h."""
    trials: int | None = Field(default=None, ge=1, le=1000)
    """Rollouts per task: 1 for eval, planned for a verdict, and the most for compare."""
    jobs: int = Field(default=8, ge=1, le=1024)
    """How many rollouts and proposals run at once."""

    @property
    def caps(self) -> Caps:
        return Caps(
            self.max_cost, self.max_tokens, self.max_rollouts, seconds(self.max_time) if self.max_time else None
        )

    def under(self, other: BudgetOptions) -> Self:
        """These options, except where the other's were given."""
        return self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})


class ResumeOptions(BudgetOptions):
    pick: str | None = None
    """The point of the front to judge: accuracy, tokens, seconds, its name, or later to see the front first."""


class EvalOptions(BudgetOptions):
    model: str | None = None
    """PROVIDER:NAME, with openai, anthropic, gemini, openrouter or local. By default, those that the seed calls."""
    base_url: str | None = None
    """The provider's address. With openai:NAME, any chat-completions server."""
    price: Price | None = None
    """Dollars per million tokens, as IN,OUT or IN,OUT,CACHED."""
    effort: str | None = None
    """The most reasoning effort that a harness may ask for."""
    context_window: int | None = Field(default=None, gt=0)
    """The model's window in tokens, where the provider does not tell it."""
    pass_at: float = Field(default=1.0, gt=0, le=1)
    """The reward that counts as a pass."""
    rollout_time: Span = "30m"
    """The time limit of one rollout."""
    rollout_calls: int = Field(default=500, ge=1)
    """The most model calls in one rollout."""
    seed: int = Field(default=0, ge=0)
    """Seeds the split and the search. A model's sampling stays random."""


class VerdictOptions(EvalOptions):
    objective: Literal["accuracy", "cost"] = "accuracy"
    """What to improve: accuracy, or cost at equal accuracy."""
    margin: float = Field(default=0.05, gt=0, lt=1)
    """The loss of accuracy that still counts as equal."""
    replay: bool = True
    """Reuse recorded rollouts up to their fork."""


class CompareOptions(VerdictOptions):
    require: Literal["better", "no-worse"] | None = None
    """Exit 1 unless this is proved."""
    model_b: str | None = None
    """B's model, if it is not A's."""
    base_url_b: str | None = None
    """The address of B's model."""
    price_b: Price | None = None
    """The price of B's model."""


class SearchOptions(VerdictOptions, ResumeOptions):
    strategy: NameOrTable = "default"
    """How to search: default, ahe, gsme, activesaddler, milo or single-agent. In lorimer.toml, also a table."""
    reference: Paths | None = None
    """A file or folder for the explorer of --strategy ahe to read. Repeat it for several."""
    test_share: float | None = Field(default=None, ge=0, lt=1)
    """The share of tasks to seal. Planned by default; 0 searches with no verdict."""
    proposer: Names | None = None
    """Who writes edits, in order: cures, agent, rewrite or command. Repeat it for several."""
    proposer_command: str | None = None
    """A shell line that edits the harness in its working folder. Given alone, it is the only proposer."""
    proposer_model: str | None = None
    """The model that diagnoses and proposes, if it is not --model."""
    proposer_base_url: str | None = None
    """The address of that model. By default --base-url, if the provider is the same."""
    proposer_price: Price | None = None
    """The price of that model."""


class AblateOptions(BudgetOptions):
    model: Names | None = None
    """The models to measure on, by default the run's own. Repeat it for several."""
    base_url: str | None = None
    """The address of the first --model, and of the others from its provider."""
    price: Price | None = None
    """The price of the first --model."""
    replay: bool = True
    """Reuse recorded rollouts up to their fork."""


class AblationSettings(VerdictOptions):
    """The options of a run, as `AblateOptions` change them."""

    models: list[str] | None = None

    @classmethod
    def of(cls, run: VerdictOptions, given: AblateOptions) -> AblationSettings:
        kept = run.model_dump(include=VerdictOptions.model_fields.keys() - BudgetOptions.model_fields.keys())
        if given.model and given.model[0] != run.model:
            same_provider = given.model[0].partition(":")[0] == (run.model or "").partition(":")[0]
            kept |= {"model": given.model[0], "price": None, "context_window": None}
            kept["base_url"] = run.base_url if same_provider else None
        return cls(**kept | given.model_dump(exclude_unset=True, exclude={"model"}), models=given.model)


O = TypeVar("O", bound=BudgetOptions)  # noqa: E741


def from_file(kind: type[O]) -> O:
    """The options in the working folder's lorimer.toml. It may also hold those of other commands."""
    if not FILE.is_file():
        return kind()
    known = SearchOptions.model_fields.keys() | CompareOptions.model_fields.keys()
    values: dict[str, Any] = {}
    for key, value in parse_toml(FILE.read_bytes(), str(FILE)).items():
        name = key.replace("-", "_")
        if name not in known:
            spelled = known if "_" in key else {option.replace("_", "-") for option in known}
            raise InputError(f"{FILE}: unknown key {key!r}. {nearest(key, spelled)}")
        if name in values:
            raise InputError(f"{FILE}: {key} stands twice, once with - and once with _. Keep one.")
        values[name] = value
    return validate(kind, {name: value for name, value in values.items() if name in kind.model_fields}, str(FILE))


def from_keywords(kind: type[O], values: Mapping[str, Any]) -> O:
    return validate(kind, values, "Options")
