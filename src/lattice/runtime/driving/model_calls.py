"""Performs a model call: waits its turn, reserves its cost, and records what came of it."""

import asyncio
import math
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from lattice.contracts.codec import request_type
from lattice.contracts.effects import Address, CallModel, Cost, Failure
from lattice.contracts.events import CallEnded, EffectWithdrawn, Event, ModelCallStarted
from lattice.contracts.models import ModelError, ModelProfile, ModelReply, ModelRequest
from lattice.contracts.requests import Prompt
from lattice.interpreter.llm.context_window import was_cut
from lattice.lir.errors import ConfigError, LatticeError
from lattice.lir.values import exact
from lattice.models.hosted import HostedModel
from lattice.models.local import LocalModel
from lattice.runtime.driving.budget import Reservations, model_cost, require_price
from lattice.runtime.driving.log import RunLog
from lattice.runtime.driving.probing import KILLS_ITS_PROCESS, Probes
from lattice.runtime.driving.streaming import StreamedReply
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.rate_limit import RateLimitedModel


class ModelCalls:
    """Makes one run's model calls."""

    def __init__(
        self, log: RunLog, reservations: Reservations, runnable: Runnable, probes: Probes
    ) -> None:
        self._probes = probes
        self._log = log
        self._reservations = reservations
        self._runnable = runnable

    async def perform(self, address: Address, call: CallModel) -> ModelReply | Failure:
        paced = self._runnable.model(call.model)
        profile = paced.profile
        is_unpriced = profile.usd_per_mtok is None
        if is_unpriced and self._reservations.caps_dollars(address.step):
            require_price(profile)
        most = model_cost(profile, call.max_input_tokens, call.request.max_tokens)

        intents: list[Event] = []

        def record_intent() -> None:
            totals = self._log.run.totals
            totals.model_calls += 1
            totals.unpriced_calls += is_unpriced
            totals.repairs += call.purpose == "repair"
            totals.escalations += call.purpose == "escalation"
            names = profile.provider, profile.model_id
            started = ModelCallStarted(
                address.attempt, Prompt.of(call), profile.name, most, *names, is_unpriced
            )
            intents.append(self._log.add(address.step, started))

        in_turn = paced.turn(most.tokens, self._log.journal.limits)
        async with in_turn as turn, self._reservations.reserve(address.step, most, record_intent):
            if most.nanos or is_unpriced:
                await self._log.sync(intents[-1])
            paced.sending(turn)
            try:
                result = await self._ask_in_turn(address, call, paced)
            except LatticeError:  # The set-up is wrong, so no model did any work.
                self._reservations.settle(address.step, most, Cost())
                self._log.add(address.step, EffectWithdrawn(address.attempt, request_type(call)))
                raise
            used = _used(result, call, profile, most)
            self._reservations.settle(address.step, most, used, result)
        if isinstance(result, ModelReply):
            # Providers count all the output that was asked for against their limit.
            asked = (result.input_tokens or call.max_input_tokens) + call.request.max_tokens
            paced.answered(turn, max(asked, used.tokens))
        self._log.add(address.step, CallEnded(address.attempt, result, used, is_unpriced))
        self._log.commit()
        return result

    async def _ask_in_turn(
        self, address: Address, call: CallModel, paced: RateLimitedModel
    ) -> ModelReply | Failure:
        """Ask. A step whose last call lost an embedded model's process has it to itself."""
        if not isinstance(paced.model, LocalModel):
            return await self._ask(address, call, paced)
        step = self._log.run.run_id, address.step
        async with paced.child.turn(step):
            result = await self._ask(address, call, paced)
        if isinstance(result, Failure) and result.code == "unavailable":
            paced.child.lost_by(step)
        return result

    async def _complete(
        self, paced: RateLimitedModel, request: ModelRequest, limit: float | None
    ) -> object:
        """Return the model's reply, from a probe if a user's own model may crash on the request."""
        model, name = paced.model, paced.profile.name
        if self._probes.is_due(name) and not isinstance(model, HostedModel | LocalModel):
            in_copy = partial(model.complete, replace(request, on_text=None))
            death, reply = await self._probes.probe(name, in_copy, limit)
            if death:
                raise ModelError("unavailable", f"the model {name} {KILLS_ITS_PROCESS} ({death})")
            if reply is not None:
                return reply
        return await model.complete(request)

    async def _ask(
        self, address: Address, call: CallModel, paced: RateLimitedModel
    ) -> ModelReply | Failure:
        bindings = self._runnable.bindings
        clean = bindings.without_secrets
        stream = self._stream_for(address, call)
        try:
            async with asyncio.timeout(call.timeout) as deadline:
                if stream:
                    stream.deadline = deadline
                async with (
                    bindings.masked_stream(stream.write) if stream else nullcontext() as write
                ):
                    request = replace(call.request, on_text=write) if write else call.request
                    reply = _checked(
                        await self._complete(paced, request, call.timeout), paced.profile
                    )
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
        reply = replace(reply, text=bindings.masked(reply.text))
        stream = stream or self._stream_for(address, call)  # A listener may have joined meanwhile.
        if stream:
            stream.deadline = None
            await stream.finish(reply.text, reply.output_tokens or 1)
            if reply.finish != "stop" or was_cut(request, reply):
                stream.settle("discarded")
        return reply

    def _stream_for(self, address: Address, call: CallModel) -> StreamedReply | None:
        """Return where to stream the reply, if anybody listens. A second opinion is never shown."""
        hub, run_id = self._log.tokens, self._log.run.run_id
        is_wanted = hub.is_wanted(run_id) and call.purpose != "confidence"
        return hub.open_reply(run_id, address) if is_wanted else None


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
