"""A label with no examples: the model's bias towards it, and its confidence."""

import numpy as np
import pytest

from lattice import Runtime
from lattice.models.local.chat_format import ChatFormat
from lattice.models.local.label_bias import corrected
from tests.local.test_probe import FLOW

pytestmark = pytest.mark.model


def logs(*chances_of_first):
    return np.log([[each, 1 - each] for each in chances_of_first])


def test_a_favourite_label_must_lead_by_more_than_it_usually_does():
    everyday = logs(0.9, 0.95, 0.97)

    assert corrected(logs(0.7)[0], everyday).argmax() == 1
    assert corrected(logs(0.999)[0], everyday)[0] > 0.8


def test_a_model_that_is_sure_of_everything_is_believed_less():
    (sure,) = logs(0.99)

    assert corrected(sure, logs(0.001, 0.5, 0.999))[0] < 0.8 < corrected(sure, logs(0.4, 0.6))[0]


@pytest.mark.parametrize(("instruction", "extra"), [("Is it urgent", 12), ("{{ $in.text }}", 0)])
async def test_the_bias_is_measured_once_and_a_guess_is_unsure(
    project, model, monkeypatch, instruction, extra
):
    texts, tokenise = [], ChatFormat.prompt_tokens

    def noting(chat, messages, **options):
        texts.append(messages[-1].content)
        return tokenise(chat, messages, **options)

    monkeypatch.setattr(ChatFormat, "prompt_tokens", noting)
    keys = f"instruction: '{instruction}', labels: [urgent, not_urgent]"
    flow = project.workflow(FLOW.replace("KEYS", keys))
    for _ in range(2):  # The second runtime loads the model again.
        async with Runtime(models=model) as runtime:
            run = await runtime.run(flow, {"text": "Production is down"})
        assert run.is_unsure and run.model_calls == 1
    assert len([text for text in texts if text not in ("", "Production is down")]) == extra
