"""One model's turn at a node: it asks, validates, retries and repairs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, cast

from lattice.contracts import events
from lattice.contracts.effects import CallModel, Failure
from lattice.contracts.heads import Guess
from lattice.contracts.models import (
    BoundProfile,
    ModelReply,
    ModelRequest,
    call_tokens,
    capabilities_of,
)
from lattice.interpreter.llm import context_window, examples, repair, splitting, sums, validation
from lattice.interpreter.llm.confidence import agreement, shortfall, threshold, too_unsure, weakest
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.parsing import Unreadable
from lattice.interpreter.llm.parts import Part, parts_of
from lattice.interpreter.llm.question import Question
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.step import Step, Work, pause_after
from lattice.lir import bounds, ladder
from lattice.lir.nodes import Cause, Extract, ModelClass
from lattice.lir.schema import Violation, details_of, summarise
from lattice.lir.values import Json, Path, path_text, preview

_SMALLEST_PART = 200
_MAX_NOTED = 20


class AttemptFailed(Exception):
    """An attempt gave no answer to accept. The cause selects a row of `ladder.MOVES`."""

    def __init__(
        self,
        cause: Cause,
        message: str,
        retry_after: float | None = None,
        *,
        details: dict[str, Json] | None = None,
    ) -> None:
        super().__init__(message)
        self.details = details
        self.cause: Cause = cause
        self.failure = Failure(cause, message, retry_after)


class Turn:
    """One model's attempts at a node, and the retries and repairs that it has left.

    `retry`, `tighten`, `halve` and `repair` are the ladder's moves. Each returns False if it is not
    possible, and otherwise prepares the next call of `answer`.
    """

    def __init__(
        self, form: Form[Json], step: Step, model: ModelClass, profile: BoundProfile, *, first: bool
    ) -> None:
        self.model = model
        self.profile = profile
        self.capabilities = capabilities_of(profile)
        self.candidate: Json = None
        self.confidence: float | None = None
        self.has_head_fields = False
        self._form, self._step, self._node = form, step, form.node
        self._purpose: Literal["answer", "escalation"] = "answer" if first else "escalation"
        self._limits = context_window.PromptLimits(
            bounds.max_input_tokens(form.node, step.program),
            bounds.max_output_tokens(form.node),
            profile.context_tokens,
        )
        self._parts = parts_of(form)
        self._part = self._parts[0]
        self._spare_parts = bounds.max_parts(form.node) - len(self._parts)
        self._is_whole_broken = False
        self._has_reread = False
        self._nearest: Sequence[int] = ()
        self._shortlist: Sequence[str] = ()

    def use_head_hints(self, nearest: Sequence[int], shortlist: Sequence[str]) -> None:
        """Show the examples that the head found nearest, and offer only its shortlist."""
        self._nearest, self._shortlist = nearest, shortlist

    def keep_head_fields(self, draft: Json, gaps: tuple[Path, ...], guess: Guess) -> None:
        """Keep the head's fields, and ask only for the rest."""
        if len(self._parts) == 1:
            part, self.has_head_fields = self._part, True
            part.draft, part.gaps, part.confidence = draft, gaps, guess.confidence
            part.field_confidences = dict(guess.field_confidences or {})

    @property
    def field_confidences(self) -> dict[str, float] | None:
        """Return the lowest confidence that any part of the input gives each field."""
        known = (each for part in self._parts for each in part.field_confidences.items())
        return dict(sorted(known, key=lambda each: -each[1])) or None

    def opinion(self, names: Sequence[str], text: str) -> Work[tuple[Json, dict[str, float]]]:
        """Ask once for these fields of this text. Return the draft, and each one's confidence."""
        question = self._form.question(text)
        schema = repair.narrowed(question.schema or {}, [(name,) for name in names])
        schema |= {"required": list(names)}
        request = self._limits.fit(replace(question, schema=schema), (), schema)
        if not isinstance(request, str):
            with suppress(AttemptFailed):  # The answer is then no surer than it was.
                reply = yield from self._call(request, None)
                alike = dict.fromkeys(names, reply.confidence or 0.0)
                return self._decode(reply, []), reply.field_confidences or alike
        return {}, {}

    def answer(self) -> Work[Json]:
        """Return a valid result, or raise `AttemptFailed`. A later call resumes the work."""
        if self._spare_parts < 0:
            raise AttemptFailed(
                "too_long",
                f"the input takes more than {bounds.max_parts(self._node)} parts; "
                "give it a `maxLength` that says how long it may be",
            )
        self._is_whole_broken = False
        for part in self._parts:
            if part.needs_call:
                self._part = part
                yield from (self._reread() if part.misread else self._ask())
        readings = [part.reading for part in self._parts if part.reading]
        whole = validation.validate_whole(self._form, readings, self._step)
        yield from validation.apply_python_rules(self._form, whole, self._step)
        self.candidate = whole.value
        if whole.problems:
            self._is_whole_broken = True
            for part in self._parts:
                part.problems = whole.problems
            raise self._rejection("invalid", whole.problems)
        if whole.ambiguities:
            raise AttemptFailed(
                "unsure", summarise(whole.ambiguities), details=details_of(whole.ambiguities)
            )
        yield from self._check_confidence()
        return whole.value

    def retry(self, failed: AttemptFailed) -> Work[bool]:
        if not self._spend_retry():
            return False
        yield pause_after(self._part.retries, self._node.retry, failed.failure)
        return True

    def tighten(self) -> bool:
        part = self._part
        if part.taken is None or part.limit is not None or not self._spend_retry():
            return False
        part.limit = part.taken
        return True

    def halve(self) -> bool:
        part = self._part
        cost = 2 if part.calls else 1  # A part that was asked about has used up its place.
        if self._spare_parts < cost or len(part.source.text) < 2 * _SMALLEST_PART:
            return False
        self._spare_parts -= cost
        place = next(index for index, each in enumerate(self._parts) if each is part)
        texts = splitting.halves(part.source.text)
        self._parts[place : place + 1] = [Part(self._form.source.part(text)) for text in texts]
        return True

    def repair(self) -> bool:
        broken = self._parts if self._is_whole_broken else [self._part]
        parts = [part for part in broken if part.repairs < self._node.repairs and not part.is_stuck]
        for part in parts:
            part.repairs += 1
            part.needs_call = True
        is_one_text = self._is_whole_broken and len(self._parts) == 1
        if parts and is_one_text and not self.capabilities.does_arithmetic and not self._has_reread:
            self._part.misread = sums.misread(self._form, self.candidate, self._step)
        return bool(parts)

    def _spend_retry(self) -> bool:
        if self._part.retries + 1 >= self._node.retry.attempts:
            return False
        self._part.retries += 1
        return True

    def _ask(self) -> Work[None]:
        """Call the model for the current part, and merge its reply into the part's draft."""
        part, question = self._part, self._question()
        is_partial = part.reading is not None and self._form.has_fields
        paths: list[Path] = [each.path for each in part.problems] if is_partial else [()]
        paths = list(part.gaps) or paths
        request = self._request(question, paths)
        reply = yield from self._call(request, "repair" if part.repairs else None)
        fixes: list[str] = []
        try:
            draft = self._decode(reply, fixes)
        except AttemptFailed as failed:
            problem = Violation((), failed.cause, failed.failure.message)
            if part.reading is None:
                part.problems = [problem]
            standing = part.problems if part.reading else []
            raise self._rejection(failed.cause, [problem, *standing]) from None
        draft = repair.patched(
            part.draft, draft, paths, self._form.schema(len(self._parts) > 1) or {}
        )
        is_same = part.reading is not None and draft == part.draft
        part.draft, part.is_stuck = draft, is_same and self.capabilities.is_deterministic
        part.reading, part.gaps = self._validate(part.draft), ()
        part.problems = part.reading.problems
        frozen = [] if () in paths else [part.confidence]
        part.confidence = weakest([*frozen, reply.confidence])
        if isinstance(self._node, Extract) and not self._form.key:
            part.field_confidences |= reply.field_confidences or {}
        if fixes := fixes + part.reading.fixes:
            self._step.note(events.ReplyCorrected(fixes[:_MAX_NOTED]))
        self.candidate = splitting.join([p.reading.value for p in self._parts if p.reading], {})
        if part.problems:
            raise self._rejection("invalid", part.problems)
        part.needs_call = False

    def _reread(self) -> Work[None]:
        """Send the first prompt again, letting the model change only the misread numbers."""
        part, question = self._part, self._question()
        assert question.schema is not None
        paths, self._has_reread = part.misread, True
        schema = sums.reread_schema(self._form, part.draft, self.candidate, paths)
        shots = examples.shots_for(self._form, self._step, question, self._nearest)
        request = self._limits.fit(question, shots, schema)
        if isinstance(request, str):
            part.misread = ()
            yield from self._ask()
            return
        packet = repair.packet_for(part.problems, part.draft, part.packet_bytes)
        complaints = [each._asdict() for each in packet.complaints]
        self._step.note(events.RepairAsked(list(map(path_text, paths)), complaints))
        reply = yield from self._call(request, "repair")
        part.misread, part.needs_call = (), False
        with suppress(
            AttemptFailed
        ):  # Unless the new reading holds, the first is the better candidate.
            draft = repair.patched(
                part.draft, self._decode(reply, []), paths, self._form.schema(False) or {}
            )
            reading = self._validate(draft)
            if not reading.problems and sums.is_fixed(self._form, reading, paths, self._step):
                part.draft, part.reading = draft, reading
                part.confidence = weakest([part.confidence, reply.confidence])

    def _request(self, question: Question, paths: list[Path]) -> ModelRequest:
        part, schema, packet = self._part, question.schema, None
        if part.repairs:
            packet = repair.packet_for(part.problems, part.draft, part.packet_bytes)
            if len(packet.complaints) < len(part.problems):
                part.packet_bytes = repair.size_of(packet)  # A full packet never grows.
            if schema is None or self._form.key or () in paths:
                packet = replace(packet, fields=())
            else:
                schema = repair.narrowed(schema, paths)
            complaints = [each._asdict() for each in packet.complaints]
            self._step.note(events.RepairAsked(list(packet.fields), complaints))
        shots = examples.shots_for(self._form, self._step, question, self._nearest)
        if part.gaps and question.schema:
            schema = repair.narrowed(question.schema, paths)
            question = replace(question, schema=schema)
            shots = [shot.with_only(schema["properties"]) for shot in shots]
        limits = replace(self._limits, prompt_bytes=part.limit)
        request = limits.fit(question, shots, schema, packet)
        if isinstance(request, str):
            raise AttemptFailed("too_long", request)
        return request

    def _question(self) -> Question:
        question = self._form.question(self._part.source.text, is_part=len(self._parts) > 1)
        return question.among(self._shortlist) if self._shortlist else question

    def _call(
        self, request: ModelRequest, purpose: Literal["repair", "confidence"] | None
    ) -> Work[ModelReply]:
        self._part.calls += 1
        size = context_window.most_tokens(request)
        if limit := call_tokens(self.profile):
            size = min(size, limit - request.max_tokens)
        reply: ModelReply | Failure = yield CallModel(
            self.model, request, purpose or self._purpose, size, self._node.timeout
        )
        if isinstance(reply, Failure):
            raise AttemptFailed(cast(Cause, reply.code), reply.message, reply.retry_after)
        if context_window.was_cut(request, reply):
            raise AttemptFailed(
                "too_long", f"the server read only {reply.input_tokens:,} tokens of a longer prompt"
            )
        if reply.finish == "refused":
            raise AttemptFailed("refused", f"the model refused: {preview(reply.text, 200)}")
        self._part.taken = context_window.prompt_bytes(request)
        return reply

    def _decode(self, reply: ModelReply, fixes: list[str]) -> Json:
        if reply.finish == "truncated":
            limit = f"`max_output_tokens` is {self._limits.output_tokens:,}"
            if reply.is_all_thinking:
                fix = "raise it, or lower the model's effort in its `options`"
                problem = f"the model spent its whole reply on thinking ({limit}; {fix})"
                raise AttemptFailed("truncated", problem)
            raise AttemptFailed("truncated", f"the reply was too long and was cut off ({limit})")
        try:
            return self._form.decode(reply.text, fixes)
        except Unreadable as error:
            raise AttemptFailed("invalid", str(error)) from None

    def _validate(self, draft: Json) -> ConvertedReply:
        is_part = len(self._parts) > 1
        return validation.validate_part(self._form, draft, self._part.source, is_part=is_part)

    def _rejection(self, cause: Cause, problems: list[Violation]) -> AttemptFailed:
        noted = [
            events.Problem(field=path_text(each.path), rule=each.keyword, message=each.message)
            for each in problems[:_MAX_NOTED]
        ]
        self._step.note(events.ReplyRejected(cause, noted))
        return AttemptFailed(cause, summarise(problems), details=details_of(problems))

    def _check_confidence(self) -> Work[None]:
        if ladder.needs_confidence(self._node):
            for part in self._parts:
                if part.confidence is None:
                    self._part = part
                    part.confidence = yield from self._second_opinion()
        self.confidence = weakest([part.confidence for part in self._parts])
        if why := too_unsure(self._node, self.confidence, self.profile.min_confidence):
            needed = threshold(self._node, self.profile.min_confidence)
            raise AttemptFailed("unsure", why, details=shortfall(self.confidence, needed))

    def _second_opinion(self) -> Work[float]:
        """Ask again in other words, and return how far the two answers agree."""
        question = self._question()
        shots = examples.shots_for(self._form, self._step, question, self._nearest)
        request = self._limits.fit(question, shots[::-1], question.schema, style="reworded")
        try:
            if isinstance(request, str):
                raise AttemptFailed("too_long", request)
            reply = yield from self._call(request, "confidence")
            second = self._validate(self._decode(reply, []))
        except AttemptFailed as failed:
            if failed.cause == "unavailable":
                raise
            self._step.note(events.Warned(f"no second opinion, so no confidence: {failed}"))
            return 0.0
        first = self._part.reading.value if self._part.reading else None
        return agreement(self._node, first, second.value)
