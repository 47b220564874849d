"""Symbolic execution: walks a graph as the interpreter does, but down every path at once.

Guarantee: each way in which a run could break a rule is recorded as a claim to be proved.
"""

from collections import defaultdict
from collections.abc import Callable

from lattice.lir import nodes
from lattice.lir.expressions.terms import ARGUMENTS, CANDIDATE, Term
from lattice.lir.schema import once_filled
from lattice.lir.traits import TRAITS
from lattice.verify import nesting, ops
from lattice.verify.approvals import refused_by
from lattice.verify.evaluation import Evaluation
from lattice.verify.logic import FALSE, TRUE, Formula, Variable, all_of, any_of, free_choice
from lattice.verify.reshaping import with_defaults
from lattice.verify.runs import Claim, SymbolicRuns, SymbolicScope, Visit
from lattice.verify.unknowns import unknown
from lattice.verify.values import NULL, Entry, Memo, Value, choice, first_of, scalar

_DEEPEST_VALUE = 40
"""A value chosen among more branches than this is known only by its type."""


def execute(runs: SymbolicRuns) -> SymbolicScope:
    given = unknown(once_filled(runs.program.input), runs.width)
    return _run(SymbolicScope(runs, runs.program.graph, given))


def _run(scope: SymbolicScope) -> SymbolicScope:
    graph = scope.graph
    scope.runs.count(graph)
    taken: dict[str, dict[str, Formula]] = defaultdict(dict)
    for node in graph.nodes:
        sources = [scope.visits[name].ended for name in graph.incoming[node.id]]
        before = all_of(sources or [scope.context])
        ran = (any_of if node.join == "any" and sources else all_of)(taken[node.id].values())
        visit = Visit(node, scope, taken[node.id], ran, before & ran)
        goes_on = _visit(visit)
        scope.visits[node.id] = visit
        visit.ended = before & ran.implies(goes_on)
        for target, edges in graph.outgoing[node.id].items():
            taken[target][node.id] = _follow(visit, edges)
    last = [visit.ended for name, visit in scope.visits.items() if not graph.outgoing[name]]
    finished, evaluation = all_of(last or [scope.context]), scope.evaluation(None)
    scope.output = evaluation.value(graph.output.term, {})
    scope.claim_reads(None, finished, evaluation)
    scope.success = (
        finished & evaluation.fine & (free_choice() if scope.runs.width is None else TRUE)
    )
    if not scope.is_in_agent:  # There, one SWITCH keeps the writers apart, by construction.
        _claim_no_races(scope)
    _claim_own_approvals(scope)
    return scope


def _visit(visit: Visit) -> Formula:
    """Execute one node, and return the condition under which the scope goes on after it."""
    node, scope = visit.node, visit.scope
    handled = {ending for edge in scope.graph.edges_from(node.id) for ending in edge.outcomes}
    evaluation = scope.evaluation(visit)
    ops.prepare(visit, evaluation)
    for guard in () if visit.is_attempt else node.guards:
        holds = _permitted(visit, guard.require.term)
        context = visit.context & evaluation.fine
        scope.claims.append(Claim("policy", scope, visit, context, ~holds, guard))
        evaluation.need(holds)
    if isinstance(node, nodes.Nesting):
        result = nesting.perform(visit, node, evaluation, _run)
    else:
        result = ops.perform(visit, node, evaluation)
    scope.claim_reads(visit, visit.context, evaluation)
    visit.value = result.value
    if scope.runs.width is None and result.value.depth > _DEEPEST_VALUE:
        visit.value = unknown(node.result, None)

    # In a proof anything may fail, but that matters only where an edge handles it.
    works = evaluation.fine & _works(visit, result, handled)
    passes = _checks(visit, works)
    ok = all_of((works, ~result.is_unsure, passes))
    unsure = all_of((works, result.is_unsure, result.is_valid.implies(passes)))
    goes_on = ok | (unsure if "unsure" in handled else FALSE)
    if "failed" in handled:
        goes_on = TRUE if "unsure" in handled else ~unsure
    if TRAITS[node.op].suspends and visit.answered is not None:
        goes_on &= works.implies(passes)  # An invalid answer is refused, and ends nothing.
    visit.endings = {
        "ok": visit.ran & (TRUE if handled <= {"ok"} else ok),
        "unsure": visit.ran & (unsure if "unsure" in handled else FALSE),
        "failed": visit.ran & (~ok & ~unsure if "failed" in handled else FALSE),
    }
    visit.facts = _facts(visit, result)
    return goes_on


def _permitted(visit: Visit, rule: Term) -> Formula:
    test, args = visit.scope.evaluation(visit), with_defaults(visit.args, visit.tool_schema)
    return test.truth(rule, {ARGUMENTS: args}) & test.fine


def _works(visit: Visit, result: ops.SymbolicResult, handled: set[nodes.Ending]) -> Formula:
    if visit.scope.runs.width is None:
        return free_choice() if "failed" in handled else TRUE
    waits = TRAITS[visit.node.op].suspends and getattr(visit.node, "timeout", None) is None
    visit.answered = (TRUE if waits else free_choice()) if result.is_answer else None
    return visit.answered or TRUE


def _checks(visit: Visit, works: Formula) -> Formula:
    passes = []
    for check in visit.node.checks:
        evaluation = visit.scope.evaluation(visit)
        passes += [evaluation.truth(check.term, {CANDIDATE: visit.value}), evaluation.fine]
        visit.scope.claim_reads(visit, visit.context & works, evaluation)
    return all_of(passes)


def _facts(visit: Visit, result: ops.SymbolicResult) -> Memo[Value]:
    ok, unsure, failed = visit.endings.values()
    is_exact = visit.scope.runs.width is not None

    def candidate() -> Value:
        if is_exact:
            is_kept = FALSE if result.is_answer or not visit.node.checks else Variable("boolean")
            rejected = choice(is_kept, visit.value, NULL)
        else:
            rejected = unknown({}, None)
        is_own = ok | (unsure & (result.is_valid if result.is_answer else TRUE))
        cases = [Entry(is_own, visit.value), Entry(unsure | failed, rejected), Entry(TRUE, NULL)]
        return first_of(cases).value

    def confidence() -> Value:
        if isinstance(visit.node, nodes.AgentRun):  # A critic's score, where there is a critic.
            score = unknown({"type": ["number", "null"], "minimum": 0, "maximum": 1}, None)
            return NULL if is_exact else score
        if visit.confidence is None:
            return NULL
        return choice(ok | (unsure & result.is_valid), scalar(visit.confidence), NULL)

    def text_unless_ok() -> Value:
        return choice(unsure | failed, scalar(Variable("string")), NULL)

    makers: dict[str, Callable[[], Value]] = {
        "candidate": candidate,
        "confidence": confidence,
        "error": text_unless_ok,
        "code": text_unless_ok,
    }
    return Memo(lambda name: makers[name]())


def _follow(visit: Visit, edges: list[nodes.Edge]) -> Formula:
    """Return the condition under which an edge to one target is taken.

    A `when` that has no value fails the scope.
    """
    taken = FALSE
    for edge in edges:
        tried = any_of(visit.endings[ending] for ending in edge.outcomes)
        if edge.when is not None:
            evaluation: Evaluation = visit.scope.evaluation(visit)
            holds = evaluation.truth(edge.when.term, {})
            visit.scope.claim_reads(visit, all_of((visit.ended, tried, ~taken)), evaluation)
            visit.ended &= (tried & ~taken).implies(evaluation.fine)
            tried &= holds
        taken |= tried
    return taken


def wrote(visit: Visit) -> Formula:
    return visit.ended & visit.endings["ok"]


def _claim_no_races(scope: SymbolicScope) -> None:
    ancestry, writers = scope.runs.ancestry(scope.graph), defaultdict(list)
    for node in scope.graph.nodes:
        if node.out:
            writers[node.out].append(node.id)
    for out, names in writers.items():
        group = ancestry.group(names)
        unordered = {name: ancestry.beside(name, group) for name in names}
        if not any(unordered.values()):
            continue
        events = {ancestry.bits[name]: scope.visits[name].endings["ok"] for name in names}
        apart = scope.runs.prover.clashes(events)
        for name, others in unordered.items():
            if others := others & ~apart[ancestry.bits[name]]:
                rivals = tuple(scope.visits[each] for each in ancestry.members(others))
                visit, broken = scope.visits[name], any_of(map(wrote, rivals))
                claim = Claim("race", scope, visit, wrote(visit), broken, out, rivals=rivals)
                scope.claims.append(claim)


def _claim_own_approvals(scope: SymbolicScope) -> None:
    uses = Memo(uses_approval)
    for name, human in scope.visits.items():
        permits = human.node.permits if isinstance(human.node, nodes.Human) else ()
        calls = [scope.visits[permit.node] for permit in permits]
        for place in range(1, len(calls)):
            visit, rivals = calls[place], tuple(calls[:place])
            context, broken = uses[visit] & human.approves, any_of(uses[each] for each in rivals)
            claim = Claim("shared_approval", scope, visit, context, broken, name, rivals=rivals)
            scope.claims.append(claim)


def uses_approval(visit: Visit) -> Formula:
    """Build the condition that the node starts, and only an approval lets its policies hold."""
    humans = {each.node.id for each in visit.approvers}
    rules = [guard.require.term for guard in visit.node.guards]
    unaided = all_of(_permitted(visit, refused_by(humans, rule)) for rule in rules)
    return all_of((visit.context, ~unaided, *(_permitted(visit, rule) for rule in rules)))
