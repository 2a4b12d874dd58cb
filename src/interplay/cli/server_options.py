"""The options of a model that a server runs."""

import dataclasses
import os
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from typer import Option

import interplay as ip
from interplay.cli.batch_options import BatchOptions

if TYPE_CHECKING:
    from interplay.batch.inputs import Games

_option = partial(Option, rich_help_panel="Server")


@dataclasses.dataclass(frozen=True)
class ServerOptions(BatchOptions):
    """The options of the commands whose model may be on an OpenAI-compatible server."""

    base_url: Annotated[
        str | None, _option(help="The address of an OpenAI-compatible server, such as http://localhost:8000/v1.")
    ] = None
    api_key_env: Annotated[
        str | None,
        _option(metavar="VARIABLE", help="The environment variable that holds its key. Without it, no key is sent."),
    ] = None
    concurrency: Annotated[int | None, _option(min=1, help="The most requests under way at once.")] = None
    max_calls: Annotated[int | None, _option(min=1, help="The most requests to make in all.")] = None

    caches_rows: ClassVar[bool] = True

    def check(self) -> None:
        super().check()
        if self.base_url is None and (self.api_key_env is not None or self.concurrency or self.max_calls):
            raise ValueError("--api-key-env, --concurrency and --max-calls go with --base-url.")
        if self.base_url is not None and (self.workers or self.scheduler):
            raise ValueError("A server takes --concurrency in place of --workers and --scheduler.")
        if self.api_key_env is not None and not os.environ.get(self.api_key_env):
            # The argument is not repeated, since it may be the key itself.
            raise ValueError("--api-key-env takes the name of an environment variable, and that one is empty or unset.")

    def endpoint(self, name: str, tokenizer: str | None) -> "ip.Endpoint":
        """The model of this name at --base-url."""
        assert self.base_url is not None
        limits: dict[str, Any] = {"concurrency": self.concurrency, "max_calls": self.max_calls}
        given = {option: value for option, value in limits.items() if value is not None}
        api_key = None if self.api_key_env is None else os.environ[self.api_key_env]
        cache = self.cache if self._endpoint_caches else None
        return ip.Endpoint(self.base_url, name, api_key=api_key, tokenizer=tokenizer, cache=cache, **given)

    @property
    def _endpoint_caches(self) -> bool:
        """An endpoint's own cache also keeps the answer that the model writes. Only a game's cache takes a --key."""
        return self.base_url is not None and self.cache is not None and self.key is None

    def _without_endpoint_cache(self) -> "ServerOptions":
        return dataclasses.replace(self, cache=None) if self._endpoint_caches else self

    def explain(self, game: "ip.Game") -> None:
        BatchOptions.explain(self._without_endpoint_cache(), game)

    def explain_many(self, games: "Games", first_row: int) -> None:
        options = self._without_endpoint_cache()
        if options.cache is not None:
            games = games.cached(options.cache, options.key)
        BatchOptions.explain_many(options, games, first_row)
