"""Any provider that LiteLLM knows, by LiteLLM's name for the model."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing
from importlib import import_module
from typing import Any

from lattice.contracts.models import ModelError, ModelReply, ModelRequest
from lattice.lir.errors import ConfigError
from lattice.models.hosted import Body, causes
from lattice.models.openai import ChatModel
from lattice.models.openai_reply import ChatStream, read_reply
from lattice.models.rejections import Rejection
from lattice.models.streams import relay

_SECONDS = 600
"""The time-out that the other SDKs have."""
_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}
"""Otherwise its import downloads prices, and reads any .env file that it finds."""
_NO_ADDRESS_OF_THEIR_OWN = ("azure", "databricks", "litellm_proxy", "snowflake", "watsonx")
"""Each customer has an address, so the one in the provider's variable is the provider's."""


class LiteLLMModel(ChatModel):
    """A model that is called through LiteLLM."""

    provider = "litellm"
    sdk = "litellm"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._access: dict[str, Any] = {}

    async def aclose(self) -> None:
        self._client = None
        if transport := self._access.pop("client", None):
            await transport.close()

    def _import(self) -> Any:
        for name, value in _QUIET.items():
            os.environ.setdefault(name, value)
        return super()._import()

    def _connect(self, sdk: Any, key: str) -> Any:
        sdk.suppress_debug_info = True  # It would print advice on standard output.
        try:
            name, provider, *_ = sdk.get_llm_provider(self.model, api_base=self.base_url)
        except sdk.BadRequestError:
            problem = f"LiteLLM knows no provider for `{self.model}`"
            raise ConfigError(problem, fix=self._fix_for_no_model(), code="unknown_model") from None
        self._is_own = self._is_own and not _is_moved(provider)
        self._access = {"api_base": self.base_url, "api_key": key or self._stand_in_key(sdk)}
        if provider not in ("openai", "azure", "custom_openai", *sdk.openai_compatible_providers):
            # A redirect to another host drops `Authorization`, but not a header like `x-api-key`.
            handlers = import_module("litellm.llms.custom_httpx.http_handler")
            self._access["client"] = handlers.AsyncHTTPHandler(_SECONDS, follow_redirects=False)
        supported = sdk.get_supported_openai_params(name, provider) or ()
        self._refused |= {"logprobs", "top_logprobs", "temperature"}.difference(supported)
        return sdk

    def _stand_in_key(self, sdk: Any) -> str | None:
        """Return a placeholder key for another host, or LiteLLM would send it the usual key."""
        if not self._is_own:
            return "none"
        missing = sdk.validate_environment(self.model)["missing_keys"]
        # Clouds have other ways to sign in, which LiteLLM reports as missing variables too.
        if missing and all(name.endswith("_API_KEY") for name in missing):
            fix = f"set {' or '.join(missing)} in the environment"
            raise ConfigError(f"{self.name} needs an API key", fix=fix, code="missing_key")
        return None

    async def _send(self, body: Body, request: ModelRequest) -> ModelReply:
        import openai

        is_json = bool(request.schema)
        settings = {"drop_params": True, "num_retries": 0, "max_retries": 0, "timeout": _SECONDS}
        try:
            response = await self._client.acompletion(
                **{**settings, **self.options, **body, **self._access}
            )
        except openai.OpenAIError as error:
            raise self._translated(error) from None
        if not body.get("stream"):
            return read_reply(response.model_dump_json(warnings=False), is_json=is_json)
        async with aclosing(response):
            if "application/json" in (response._response_headers or {}).get("content-type", ""):
                self._refused.add("stream")  # It answers whole, and LiteLLM drops that answer.
                raise ModelError("unavailable", "the server does not stream; it is asked no more")
            return await relay(self._chunks(response), ChatStream(is_json=is_json), request)

    async def _chunks(self, response: Any) -> AsyncIterator[str]:
        import openai

        try:
            async for chunk in response:
                yield chunk.model_dump_json(warnings=False)
        except openai.OpenAIError as error:
            raise self._lost(error) from None
        # For most providers, LiteLLM reports "stop" when a stream merely ends.
        if not (response.received_finish_reason or response.intermittent_finish_reason):
            raise ModelError("unavailable", "the server's stream ended before its answer did")

    def _translated(self, error: Any) -> Exception:
        """Return a rejection only if the server sent one. LiteLLM gives every fault a status."""
        sent: Any = next((e for e in causes(error) if type(e).__name__ == "HTTPStatusError"), None)
        if sent is None:
            return self._lost(error)
        headers = getattr(error, "litellm_response_headers", None) or {}
        status = sent.response.status_code
        # LiteLLM words every 403 as a lack of permission, though a firewall may have sent it.
        is_verbatim = status == 403 and sent.response.is_stream_consumed
        return Rejection(status, sent.response.text if is_verbatim else str(error), headers)

    def _listed_as(self) -> tuple[str, str]:
        provider, _, model = self.model.partition("/")
        return (provider, model) if model else (self.provider, self.model)

    def _fix_for_no_model(self) -> str:
        return "check the model's name, which is written provider/model, and its `base_url`"


def _is_moved(provider: str) -> bool:
    """Tell whether a variable makes LiteLLM send this provider's requests to another server."""
    names = (f"{provider.upper()}_{suffix}" for suffix in ("API_BASE", "BASE_URL"))
    return not provider.startswith(_NO_ADDRESS_OF_THEIR_OWN) and any(map(os.environ.get, names))
