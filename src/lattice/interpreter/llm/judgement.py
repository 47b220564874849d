"""Recognises labels that turn on judgement, such as `urgent` and `not_urgent`.

An embedding holds a text's topic. To it, a word and its opposite are nearly the same, and a degree
is no topic at all, so such a label's name cannot stand in for examples.
"""

import re
from functools import lru_cache

from lattice.contracts.heads import TrainingSet

_WORD = re.compile(r"[^\W_]+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NEGATION = re.compile(r"not|non|no|nicht|keine?|pas|sans|sin|niet|geen|não|nao|nie|ikke|inte|ej")
_NEGATIVE_PREFIXES = ("un", "non", "not", "in", "im", "ir", "il", "dis", "非", "不")
_DEGREE = re.compile(
    r"urgent|urgency|critical|emergency|routine|normal|important|severe|major|minor|blocker|trivial"
    r"|high(est)?|medium|moderate|low(est)?|positive|negative|neutral|mixed|good|bad|poor|excellent"
    r"|angry|anger|calm|happy|sad|frustrated|satisfied|polite|rude|toxic|safe|risky|suspicious"
    r"|relevant|valid|approved?|reject(ed)?|accept(ed)?|p\d|sev\d"
    r"|dringend|hoch|mittel|niedrig|positiv|negativ|urgente|alta|media|baja|bassa|haute|basse"
    r"|positif|négatif|positivo|negativo"
)
_QUALIFIER = re.compile(r"very|priority|prio|risk|severity|sentiment|level|is|somewhat|\d+")
_MOST_LABELS = 8
"""In a larger set, one such name is likely a topic, as `not_delivered` is."""


@lru_cache(maxsize=64)
def needs_judgement(training_set: TrainingSet) -> bool:
    """Tell whether a label that has no examples is a degree, a tone or another label's opposite."""
    if not training_set.labels:
        return False
    answers = (each.answer for each in training_set.examples)
    taught = {name for each in answers for name in (each if isinstance(each, list) else [each])}
    words = {each.name: _words_of(each.name) for each in training_set.labels}
    joined = {"".join(each) for each in words.values()}
    is_small = len(words) <= _MOST_LABELS
    for label in (each for each in training_set.labels if each.name not in taught):
        name = label.name
        plain = [each for each in words[name] if not _NEGATION.fullmatch(each)]
        whole = "".join(words[name])
        opposites = {whole.removeprefix(each) for each in _NEGATIVE_PREFIXES} | {"".join(plain)}
        if opposites & joined - {whole} and (is_small or not label.description):
            return True
        core = [each for each in plain if not _QUALIFIER.fullmatch(each)]
        is_degree = bool(core) and all(map(_DEGREE.fullmatch, core))
        is_negated = bool(plain) and plain[0] != words[name][0] and name != training_set.otherwise
        if is_small and (is_degree or is_negated):
            return True
    return False


def _words_of(name: str) -> list[str]:
    return _WORD.findall(_CAMEL_JOINT.sub(" ", name).casefold())
