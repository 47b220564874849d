"""Performs a model call: waits its turn, reserves its cost, and records what came of it."""

import asyncio
from dataclasses import replace

from lattice.contracts.effects import Address, CallModel, Failure
from lattice.contracts.models import ModelError, ModelProfile, ModelReply
from lattice.lir.errors import LatticeError
from lattice.runtime.budget import Cost, Ledger, model_cost, require_price
from lattice.runtime.checking import Runnable
from lattice.runtime.log import RunLog


class ModelCalls:
    def __init__(self, log: RunLog, ledger: Ledger, runnable: Runnable) -> None:
        self._log = log
        self._ledger = ledger
        self._runnable = runnable

    async def perform(self, address: Address, call: CallModel) -> ModelReply | Failure:
        paced = self._runnable.model(call.model)
        profile = paced.profile
        if profile.usd_per_mtok is None and self._ledger.caps_dollars():
            require_price(profile)
        most = model_cost(profile, call.max_input_tokens, call.request.max_tokens)

        def record_intent() -> None:
            totals = self._log.run.totals
            totals.model_calls += 1
            totals.unpriced_calls += profile.usd_per_mtok is None
            totals.repairs += call.purpose == "repair"
            totals.escalations += call.purpose == "escalation"
            self._log.started(address, call, model=profile.name, reserved=most._asdict())

        async with paced.turn(most.tokens), self._ledger.reserve(most, record_intent):
            if most.nanos or profile.usd_per_mtok is None:
                await self._log.sync()
            try:
                result = await self._ask(call)
            except LatticeError:  # The set-up is wrong, so no model did any work.
                self._ledger.settle(most, Cost())
                raise
            used = _used(result, call, profile, most)
            self._ledger.settle(most, used)
        priced = used._asdict() | ({} if profile.usd_per_mtok else {"nanos": None})
        self._log.ended(address, result, used=priced)
        self._log.commit()
        return result

    async def _ask(self, call: CallModel) -> ModelReply | Failure:
        clean = self._runnable.bindings.without_secrets
        try:
            async with asyncio.timeout(call.timeout):
                reply = await self._runnable.model(call.model).model.complete(call.request)
            return replace(reply, text=reply.text.encode(errors="replace").decode())
        except ModelError as error:
            return Failure(error.code, clean(error.message), error.retry_after, not error.billed)
        except LatticeError:
            raise
        except TimeoutError:
            within = f" within {call.timeout:g} s" if call.timeout else " in time"
            return Failure("unavailable", f"the model did not answer{within}")
        except Exception as error:
            return Failure("unavailable", clean(f"{type(error).__name__}: {error}"))


def _used(result: ModelReply | Failure, call: CallModel, profile: ModelProfile, most: Cost) -> Cost:
    if isinstance(result, Failure):
        return Cost() if result.nothing_done else most
    return model_cost(
        profile,
        call.max_input_tokens if result.input_tokens is None else max(0, result.input_tokens),
        call.request.max_tokens if result.output_tokens is None else max(0, result.output_tokens),
    )
