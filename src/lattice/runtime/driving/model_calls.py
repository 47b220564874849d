"""Performs a model call: waits its turn, reserves its cost, and records what came of it."""

import asyncio
import math
from dataclasses import replace

from lattice.contracts.effects import Address, CallModel, Failure
from lattice.contracts.events import EFFECT_WITHDRAWN
from lattice.contracts.models import ModelError, ModelProfile, ModelReply
from lattice.interpreter.llm.context_window import was_cut
from lattice.lir.errors import ConfigError, LatticeError
from lattice.lir.values import exact
from lattice.runtime.driving.budget import Cost, Reservations, model_cost, require_price
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.streaming import StreamedReply
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.rate_limit import RateLimitedModel


class ModelCalls:
    def __init__(self, log: RunLog, ledger: Reservations, runnable: Runnable) -> None:
        self._log = log
        self._ledger = ledger
        self._runnable = runnable

    async def perform(self, address: Address, call: CallModel) -> ModelReply | Failure:
        paced = self._runnable.model(call.model)
        profile = paced.profile
        is_unpriced = profile.usd_per_mtok is None
        if is_unpriced and self._ledger.caps_dollars():
            require_price(profile)
        most = model_cost(profile, call.max_input_tokens, call.request.max_tokens)

        def record_intent() -> None:
            totals = self._log.run.totals
            totals.model_calls += 1
            totals.unpriced_calls += is_unpriced
            totals.repairs += call.purpose == "repair"
            totals.escalations += call.purpose == "escalation"
            facts = {"provider": profile.provider, "model_id": profile.model_id}
            known = {name: fact for name, fact in facts.items() if fact}
            more = known | {"unpriced": True} if is_unpriced else known
            self._log.started(address, call, model=profile.name, reserved=most._asdict(), **more)

        in_turn = paced.turn(most.tokens, self._log.journal.limits)
        async with in_turn as turn, self._ledger.reserve(most, record_intent):
            if most.nanos or is_unpriced:
                await self._log.sync()
            paced.sending(turn)
            try:
                result = await self._ask(address, call, paced)
            except LatticeError:  # The set-up is wrong, so no model did any work.
                self._ledger.settle(most, Cost())
                withdrawn = {"attempt": address.attempt, "type": "model"}
                self._log.add(EFFECT_WITHDRAWN, address.step, withdrawn)
                raise
            used = _used(result, call, profile, most)
            self._ledger.settle(most, used)
        if isinstance(result, ModelReply):
            # Providers count all the output that was asked for against their limit.
            asked = (result.input_tokens or call.max_input_tokens) + call.request.max_tokens
            paced.answered(turn, max(asked, used.tokens))
        priced = used._asdict() | ({"nanos": None} if is_unpriced else {})
        self._log.ended(address, result, used=priced)
        self._log.commit()
        return result

    async def _ask(
        self, address: Address, call: CallModel, paced: RateLimitedModel
    ) -> ModelReply | Failure:
        clean = self._runnable.bindings.without_secrets
        draft = self._draft(address, call)
        request = replace(call.request, on_text=draft.write) if draft else call.request
        try:
            async with asyncio.timeout(call.timeout) as deadline:
                if draft:
                    draft.deadline = deadline
                reply = _checked(await paced.model.complete(request), paced.profile)
        except ModelError as error:
            if error.throttled:
                paced.throttled(error.retry_after)
            return Failure(error.code, clean(error.message), error.retry_after, not error.billed)
        except LatticeError:
            raise
        except TimeoutError:
            within = f" within {call.timeout:g} s" if call.timeout else " in time"
            return Failure("unavailable", f"the model did not answer{within}")
        except Exception as error:
            return Failure("unavailable", clean(f"{type(error).__name__}: {error}"))
        if draft := draft or self._draft(address, call):  # A listener may have joined meanwhile.
            draft.deadline = None
            await draft.finish(reply.text, reply.output_tokens or 1)
            if reply.finish != "stop" or was_cut(request, reply):
                draft.settle("discarded")
        return reply

    def _draft(self, address: Address, call: CallModel) -> StreamedReply | None:
        """A second opinion only weighs an answer, so it is never shown."""
        hub, run_id = self._log.tokens, self._log.run.run_id
        is_wanted = hub.is_wanted(run_id) and call.purpose != "confidence"
        return hub.draft(run_id, address) if is_wanted else None


def _checked(reply: object, profile: ModelProfile) -> ModelReply:
    if not isinstance(reply, ModelReply) or not isinstance(reply.text, str):
        problem = f"the model {profile.name} gave a {type(reply).__name__} with no text"
        raise ConfigError(problem, fix="return ModelReply(text) from its `complete`")
    if reply.cost_usd is not None and not 0 <= reply.cost_usd < math.inf:
        problem = f"the model {profile.name} gave a cost of {reply.cost_usd}"
        raise ConfigError(problem, fix="give a `cost_usd` of zero or more, or None")
    return replace(reply, text=reply.text.encode(errors="replace").decode())


def _used(result: ModelReply | Failure, call: CallModel, profile: ModelProfile, most: Cost) -> Cost:
    if isinstance(result, Failure):
        return Cost() if result.nothing_done else most
    cost = model_cost(
        profile,
        call.max_input_tokens if result.input_tokens is None else max(0, result.input_tokens),
        call.request.max_tokens if result.output_tokens is None else max(0, result.output_tokens),
    )
    if result.cost_usd is None or profile.usd_per_mtok is None:
        return cost
    return cost._replace(nanos=math.ceil(exact(result.cost_usd) * 10**9))
