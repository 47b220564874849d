import pytest

from tests.providers import servers
from tests.providers.support import Hosted

STAND_INS = {
    "openai": (servers.OpenAI, "gpt-4o-mini", "openai:gpt-4o-mini"),
    "anthropic": (servers.Anthropic, "claude-haiku-4-5", "anthropic:claude-haiku-4-5"),
    "ollama": (servers.Ollama, "llama3.2:3b", "ollama:llama3.2:3b"),
    "litellm": (servers.OpenAI, "gpt-4o-mini", "litellm:openai/gpt-4o-mini"),
    "litellm-anthropic": (
        servers.Anthropic,
        "claude-haiku-4-5",
        "litellm:anthropic/claude-haiku-4-5",
    ),
}


@pytest.fixture
def hosted(request, project, monkeypatch):
    """A project whose model is a provider's stand-in: OpenAI's, unless the test names another."""
    provider = getattr(request, "param", "openai")
    kind, model, name = STAND_INS[provider]
    monkeypatch.setenv("PROVIDER_KEY", servers.KEY)
    with kind(model) as server:
        hosted = Hosted(provider, name, server, project)
        hosted.configure()
        yield hosted
