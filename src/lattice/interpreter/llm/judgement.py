"""Recognises labels that turn on judgement, such as `urgent` and `not_urgent`.

An embedding holds a text's topic. To it, a word and its opposite are nearly the same, and a degree
is no topic at all, so such a label's name cannot stand in for examples.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from lattice.contracts.heads import TrainingSet
from lattice.lir.nodes import Label
from lattice.util.patterns import lazy_pattern

_WORD = lazy_pattern(r"[^\W_]+")
_CAMEL_JOINT = lazy_pattern(r"(?<=[a-z])(?=[A-Z])")
_NEGATION = lazy_pattern(r"not|non|no|nicht|keine?|pas|sans|sin|niet|geen|não|nao|nie|ikke|inte|ej")
_NEGATIVE_PREFIXES = ("un", "non", "not", "in", "im", "ir", "il", "dis", "非", "不")
_DEGREE = lazy_pattern(
    r"urgent|urgency|critical|emergency|routine|normal|important|severe|major|minor|blocker|trivial"
    r"|high(est)?|medium|moderate|low(est)?|positive|negative|neutral|mixed|good|bad|poor|excellent"
    r"|angry|anger|calm|happy|sad|frustrated|satisfied|polite|rude|toxic|safe|risky|suspicious"
    r"|relevant|valid|approved?|reject(ed)?|accept(ed)?|p\d|sev\d"
    r"|dringend|hoch|mittel|niedrig|positiv|negativ|urgente|alta|media|baja|bassa|haute|basse"
    r"|positif|négatif|positivo|negativo"
)
_ATTITUDE = lazy_pattern(
    r"yes|no|true|false|joy|fear|sadness|disgust|surprise|love|annoyed|upset|worried|confused"
    r"|bug|defect|feature|enhancement|request|report|question|suggestion|complaint|praise|feedback"
)
"""Answers, feelings and purposes. One of them among topics is a topic too."""
_QUALIFIER = lazy_pattern(r"very|priority|prio|risk|severity|sentiment|level|is|somewhat|\d+")
_MOST_LABELS = 8
"""In a larger set, one such name is likely a topic, as `not_delivered` is."""


@lru_cache(maxsize=64)
def needs_judgement(training_set: TrainingSet) -> bool:
    """Tell whether a label that has no examples turns on judgement, so that no head may answer."""
    if not training_set.labels:
        return False
    answers = (each.answer for each in training_set.examples)
    taught = {name for each in answers for name in (each if isinstance(each, list) else [each])}
    if training_set.turns_on_judgement and not taught:
        return True
    return bool(_degrees(training_set.labels, training_set.otherwise) - taught)


def turns_on_judgement(labels: Sequence[Label], otherwise: str | None) -> bool:
    """Tell whether most of these labels are degrees, opposites, feelings or purposes."""
    degrees = _degrees(labels, otherwise)
    names = [each.name for each in labels if each.name != otherwise]
    judged = degrees | {name for name in names if _is_made_of(_ATTITUDE, _words_of(name))}
    return 2 * len(judged) > len(names) or (bool(degrees) and len(names) <= 2)


def _degrees(labels: Sequence[Label], otherwise: str | None) -> set[str]:
    """Return the labels that are a degree, a tone or another label's opposite."""
    words = {each.name: _words_of(each.name) for each in labels}
    joined = {"".join(each) for each in words.values()}
    is_small, found = len(words) <= _MOST_LABELS, set()
    for label in labels:
        name = label.name
        plain = [each for each in words[name] if not _NEGATION.fullmatch(each)]
        whole = "".join(words[name])
        opposites = {whole.removeprefix(each) for each in _NEGATIVE_PREFIXES} | {"".join(plain)}
        is_opposite = opposites & joined - {whole} and (is_small or not label.description)
        is_negated = bool(plain) and plain[0] != words[name][0] and name != otherwise
        if is_opposite or (is_small and (_is_made_of(_DEGREE, plain) or is_negated)):
            found.add(name)
    return found


def _is_made_of(vocabulary: re.Pattern[str], words: list[str]) -> bool:
    core = [each for each in words if not _QUALIFIER.fullmatch(each)]
    return bool(core) and all(map(vocabulary.fullmatch, core))


def _words_of(name: str) -> list[str]:
    return _WORD.findall(_CAMEL_JOINT.sub(" ", name).casefold())
