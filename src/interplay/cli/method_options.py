"""The options that choose and run a method."""

import dataclasses
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import interplay as ip
from interplay.cli.output_options import OutputOptions


class MethodName(StrEnum):
    Concise = "concise"
    OnManifold = "on-manifold"
    Sparsest = "sparsest"
    Harsanyi = "harsanyi"
    PredDiff = "preddiff"
    Shapley = "shapley"


_option = partial(Option, rich_help_panel="Method")


@dataclasses.dataclass(frozen=True)
class Request(OutputOptions):
    method: Annotated[MethodName, _option(help="How to explain.")] = MethodName.Concise
    terms: Annotated[int | None, _option(help="concise: the most terms. Default: 10.")] = None
    budget: Annotated[int | None, _option(help="concise, shapley: the most masks to score.")] = None
    index: Annotated[str | None, _option(help="shapley: SV, BV, SII, k-SII, STII, FSII or FBII.")] = None
    order: Annotated[int | None, _option(help="shapley: the largest sets.")] = None
    top: Annotated[
        int | None,
        _option(help="preddiff: add the pairs among this many most relevant players."),
    ] = None
    reference: Annotated[str | None, _option(help="preddiff: add this player's pairs.")] = None
    draws: Annotated[int | None, _option(help="preddiff: draws for each set.")] = None
    focus: Annotated[int | None, _option(help="Explain this many most relevant players only.")] = None
    cache: Annotated[Path | None, _option(help="Keep scores in this file, and reuse them.")] = None
    estimate: Annotated[bool, _option("--estimate", help="Only say what it would cost.")] = False
    stability: Annotated[bool, _option("--stability", help="Add the stability figures of both protocols.")] = False
    reruns: Annotated[int, _option(help="Reruns that measure churn; 0 skips them.")] = 1
    seed: Annotated[int, _option(help="The seed of all random choices.")] = 0

    def check(self, inputs: list[Path]) -> None:
        super().check(inputs)
        self.chosen_method()

    def chosen_method(self) -> Any:
        kind = getattr(ip, self.method.name)
        given = {
            name: value
            for name in ("terms", "budget", "index", "order", "top", "reference", "draws")
            if (value := getattr(self, name)) is not None
        }
        if unused := given.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise ValueError(f"--{min(unused)} does not apply to --method {self.method}.")
        return kind(**given)

    def explain(self, game: Any) -> None:
        game, method = game if self.cache is None else game.cached(self.cache), self.chosen_method()
        if self.estimate:
            cost = ip.estimate(game, method, reruns=self.reruns, focus=self.focus)
            print(
                f"At most {cost.masks:,} masks and {cost.calls:,} model rows: about {cost.seconds:,.1f} s in the model."
            )
        elif self.stability:
            self.deliver(ip.stability(game, method, seed=self.seed, reruns=max(self.reruns, 3), focus=self.focus))
        else:
            self.deliver(ip.explain(game, method, seed=self.seed, reruns=self.reruns, focus=self.focus))
