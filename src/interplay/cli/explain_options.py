"""The options that choose and run a method."""

import dataclasses
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

import interplay as ip
from interplay.cli.output_options import OutputOptions

if TYPE_CHECKING:
    from interplay.batch.inputs import Games
    from interplay.cli.output_options import AnyResult
    from interplay.methods.base import Method
    from interplay.results.result import Result

_METHOD_PARAMETERS = ("terms", "budget", "seconds", "index", "order", "top", "reference", "draws")
_MIN_STABILITY_RERUNS = 3  # The default of `ip.stability`.

_option = partial(Option, rich_help_panel="Method")


class MethodName(StrEnum):
    """The values of --method, each under the name of its class."""

    Concise = "concise"
    OnManifold = "on-manifold"
    Sparsest = "sparsest"
    Harsanyi = "harsanyi"
    PredDiff = "preddiff"
    Shapley = "shapley"


@dataclasses.dataclass(frozen=True)
class ExplainOptions(OutputOptions):
    """The options of every command that explains."""

    method: Annotated[MethodName, _option(help="How to explain.")] = MethodName.Concise
    terms: Annotated[int | None, _option(help="concise: the most terms. Default: 10.")] = None
    budget: Annotated[int | None, _option(help="concise, shapley: the most masks to score.")] = None
    seconds: Annotated[float | None, _option(help="concise: about the longest to take.")] = None
    index: Annotated[str | None, _option(help="shapley: SV, BV, SII, k-SII, STII, FSII or FBII.")] = None
    order: Annotated[int | None, _option(help="shapley: the largest sets.")] = None
    top: Annotated[int | None, _option(help="preddiff: add the pairs among this many most relevant players.")] = None
    reference: Annotated[str | None, _option(help="preddiff: add this player's pairs.")] = None
    draws: Annotated[int | None, _option(help="preddiff: draws for each set.")] = None
    focus: Annotated[int | None, _option(help="Explain this many most relevant players only.")] = None
    zoom: Annotated[
        bool, _option("--zoom", help="Score sentences or large areas first, and split those that matter.")
    ] = False
    split: Annotated[int | None, _option(min=1, help="Zoom, and split this many sentences or areas.")] = None
    cache: Annotated[Path | None, _option(help="Keep scores in this file, and reuse them.")] = None
    key: Annotated[
        str | None,
        _option(help="With --cache or --rows: a name for a model whose content cannot be known, such as a service."),
    ] = None
    estimate: Annotated[bool, _option("--estimate", help="Only say what it would cost.")] = False
    stability: Annotated[bool, _option("--stability", help="Add the stability figures of both protocols.")] = False
    reruns: Annotated[int, _option(help="Reruns that measure churn; 0 skips them.")] = 1
    seed: Annotated[int, _option(help="The seed of all random choices.")] = 0

    @property
    def zooming(self) -> bool | int:
        """The value of `zoom=`."""
        return self.split or self.zoom

    def output_paths(self) -> list[Path]:
        paths = super().output_paths()
        if self.cache is not None:
            paths.append(self.cache)
        return paths

    def check(self) -> None:
        super().check()
        self.build_method()
        if self.estimate and self.stability:
            raise ValueError("--estimate knows the cost of one explanation, not that of --stability. Leave one out.")
        if self.zooming and self.focus is not None:
            raise ValueError("--focus and --zoom are two ways to narrow a long input. Leave one of them out.")
        if self.key is not None and self.cache is None and self.run_folder() is None:
            raise ValueError("--key names the model of stored scores, so it goes with --cache, or --rows and --out.")

    def build_method(self) -> "Method[Result]":
        """The method object that --method and its parameters describe."""
        method_class = getattr(ip, self.method.name)
        values = dataclasses.asdict(self)
        given = {name: values[name] for name in _METHOD_PARAMETERS if values[name] is not None}
        accepted = {field.name for field in dataclasses.fields(method_class)}
        if unused := given.keys() - accepted:
            raise ValueError(f"--{min(unused)} does not apply to --method {self.method}.")
        return method_class(**given)

    def explain(self, game: "ip.Game") -> None:
        """Explain the game and put out the result or, with --estimate, print what that would cost."""
        self.protect_inputs()
        if self.cache is not None:
            game = game.cached(self.cache, key=self.key)
        if self.estimate:
            self._print_cost(game)
            return
        try:
            result = self._compute_result(game)
        except ip.Interrupted as interruption:
            self.write_and_print(cast("AnyResult", interruption.result))
            raise
        self.write_and_print(result)

    def _print_cost(self, game: "ip.Game") -> None:
        print(f"At most {self._cost_text(game)}")

    def _cost_text(self, games: "ip.Game | Games", each_target: bool = False) -> str:
        from interplay._utils.progress_bar import format_duration
        from interplay.api.estimate import PaidCost

        method = self.build_method()
        cost = ip.estimate(
            games, method, reruns=self.reruns, focus=self.focus, zoom=self.zooming, each_target=each_target
        )
        amounts = [f"about {cost.tokens:,} tokens"] if isinstance(cost, PaidCost) else []
        amounts.append("the time is unknown" if cost.seconds is None else f"about {format_duration(cost.seconds)}")
        return f"{cost.masks:,} masks and {cost.calls:,} model rows: {', and '.join(amounts)}."

    def _compute_result(self, game: "ip.Game") -> "AnyResult":
        method = self.build_method()
        if self.stability:
            reruns = max(self.reruns, _MIN_STABILITY_RERUNS)
            and_or_method = cast("Method[ip.Explanation]", method)  # `ip.stability` refuses any other.
            return ip.stability(game, and_or_method, seed=self.seed, reruns=reruns, focus=self.focus, zoom=self.zooming)
        return ip.explain(game, method, seed=self.seed, reruns=self.reruns, focus=self.focus, zoom=self.zooming)


@dataclasses.dataclass(frozen=True)
class TargetOptions(ExplainOptions):
    """The options of the commands whose model has a fixed set of classes or outputs."""

    each_target: Annotated[
        bool, _option("--each-target", help="Explain every class or output, from one set of model calls.")
    ] = False

    def check(self) -> None:
        super().check()
        if self.each_target and self.stability:
            raise ValueError("--each-target does not go with --stability, which takes one target. Leave one out.")

    def check_target(self, names: list[str] | None) -> None:
        """Refuse a command's --target where all targets are explained."""
        if self.each_target and names:
            raise ValueError("--each-target explains every target, so it does not go with --target. Leave one out.")

    def _print_cost(self, game: "ip.Game") -> None:
        print(f"At most {self._cost_text(game, self.each_target)}")

    def _compute_result(self, game: "ip.Game") -> "AnyResult":
        if self.each_target:
            return ip.explain_each(
                game, self.build_method(), seed=self.seed, reruns=self.reruns, focus=self.focus, zoom=self.zooming
            )
        return super()._compute_result(game)
