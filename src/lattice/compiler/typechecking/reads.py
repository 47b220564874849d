"""Resolves `$in`, `$vars`, `$tmp` and `$ctx` to the scope and the nodes that supply them.

Guarantee: a read names only ancestors of its site, so no value depends on scheduling.
"""

from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.scopes import Site, SymbolTable, Typed
from lattice.lir.diagnostics import Location
from lattice.lir.errors import nearest, suggest
from lattice.lir.expressions import terms
from lattice.lir.traits import TRAITS

STATE = ("$in", "$vars", "$tmp", "$ctx")
NAMESPACES = (*STATE, terms.CANDIDATE, terms.ARGUMENTS)

_CONTEXT = ("run_id", "workflow", "started_at", "index", "nodes")
_NODE_FACTS = {
    "outcome": types.STRING | {"enum": ["ok", "unsure", "failed", "skipped"]},
    "confidence": types.or_null(types.NUMBER | {"minimum": 0, "maximum": 1}),
    "candidate": types.ANY,
    "error": types.or_null(types.STRING),
    "code": types.or_null(types.STRING),
}


def unknown(at: Location | None) -> Typed:
    """Make a stand-in for an expression with a reported error. It fits anywhere, so errors do not
    cascade.
    """
    return Typed(terms.Const(value=None, at=at), types.ANY)


def is_partial(path: list[str]) -> bool:
    """Say whether these names are only the start of a read, such as `$vars`."""
    if path[:2] == ["$ctx", "nodes"]:
        return len(path) < 4
    return len(path) < 2 and path[0] != "$in"


def resolve(path: list[str], site: Site, at: Location | None) -> Typed:
    if is_partial(path):
        example = "$ctx.nodes.<id>.outcome" if path[1:] else f"{path[0]}.<name>"
        message = f"`{'.'.join(path)}` cannot be read as a whole"
        return _error(site, "unknown_name", message, at, f"name a part: `{example}`")
    if path[0] != "$ctx":
        return _variable(".".join(path), site, at)
    if path[1] == "nodes":
        return _node_fact(path[2], path[3], site, at)
    return _context(path[1], site, at)


def _error(site: Site, code: str, message: str, at: Location | None, fix: str) -> Typed:
    site.findings.error(code, message, at, fix)
    return unknown(at)


def _variable(name: str, site: Site, at: Location | None) -> Typed:
    for up, place in site.outward():
        scope = place.scope
        if scope.bound == name:
            return Typed(terms.Bound(up=up, at=at), scope.bound_type, key=(scope,))
        writers = []
        for writer in reversed(scope.writers.get(name, ())):
            if site.follows(scope, writer):
                writers.append(writer)
                if site.saw_ok(scope, writer):  # So no earlier writer's value can show.
                    break
        if writers:
            return Typed(
                terms.Slot(up=up, writers=tuple(writers), name=name, at=at),
                types.union(scope.types[writer] for writer in writers),
                key=(scope, tuple(writers)),
                is_set=site.saw_ok(scope, writers[-1]),
            )
    return _unwritten(name, site, at)


def _unwritten(name: str, site: Site, at: Location | None) -> Typed:
    places = [place for _, place in site.outward()]
    if not all(place.scope.graph.has_all_outs for place in places):
        return unknown(at)
    if site.findings.is_full:
        return _error(site, "unknown_variable", f"no earlier node writes `{name}`", at, "")
    known = {}
    for place in reversed(places):
        known[place.scope.bound] = ("", place)
        nodes = place.scope.graph.nodes.values()
        known |= {node.out: (node.id, place) for node in nodes if node.out}
    if name in known:
        writer, place = known[name]
        return _not_an_ancestor(f"`{name}` is written by `{writer}`, which", writer, place, at)
    bare = name.partition(".")[2]
    by_name = {each.partition(".")[2]: each for each in known if "." in each}
    meant = nearest(bare, by_name)
    fix = f"did you mean `{by_name[meant]}`?" if meant else f"add `out: {name}` to an earlier node"
    if (node := site.scope.graph.nodes.get(bare)) and node.id != site.node:
        fix = f"did you mean `{node.out}`?" if node.out else f"add `out: {name}` to `{bare}`"
    for holder in site.scope.graph.nodes.values():
        if holder.body and any(each.out == name for each in holder.body.nodes.values()):
            result = "`$out`" if holder.id == site.node else f"`{holder.out or 'out'}`"
            fix = f"put it in that body's `output`, and read it through {result}"
            message = f"`{name}` exists only inside the body of `{holder.id}`"
            return _error(site, "unknown_variable", message, at, fix)
    return _error(site, "unknown_variable", f"no node writes `{name}`", at, fix)


def _not_an_ancestor(subject: str, node: str, place: Site, at: Location | None) -> Typed:
    if not place.scope.graph.has_all_edges:
        return unknown(at)
    message = f"{subject} does not come before this"
    fix = f"add an edge from `{node}` to `{place.node}`, or `after: [{node}]` on `{place.node}`"
    if place.node is None:
        fix = "read only `$in` here"
    elif node == place.node:
        fix = "a node cannot read its own result, except as `$out` in `checks`"
    elif _leads_to(place.scope, place.node, node):
        fix = f"`{node}` runs after `{place.node}`; read it in a later node"
    return _error(place, "not_an_ancestor", message, at, fix)


def _leads_to(scope: SymbolTable, start: str, goal: str) -> bool:
    targets: dict[str, list[str]] = {}
    for edge in scope.graph.edges:
        targets.setdefault(edge.source, []).append(edge.target)
    waiting = [start]
    while waiting and goal not in (later := targets.pop(waiting.pop(), [])):
        waiting += later
    return goal in later


def _context(name: str, site: Site, at: Location | None) -> Typed:
    if name == "workflow":
        *_, (_, top) = site.outward()
        value = top.scope.graph.fields.data("name", "")
        return Typed(terms.Const(value=value, at=at), types.text(len(value)))
    if name not in _CONTEXT:
        return _error(site, "unknown_name", f"`$ctx` has no `{name}`", at, suggest(name, _CONTEXT))
    if name == "index" and not site.scope.outer:
        fix = "use it inside the `body` of a MAP or a LOOP"
        return _error(site, "unknown_name", "there is no `$ctx.index` here", at, fix)
    term = terms.Context.model_validate({"up": site.depth, "name": name, "at": at})
    return Typed(term, types.INTEGER | {"minimum": 0} if name == "index" else types.text(64))


def _node_fact(node: str, name: str, site: Site, at: Location | None) -> Typed:
    places = list(site.outward())
    holding = [(up, place) for up, place in places if node in place.scope.graph.nodes]
    if not holding:
        known = (each for _, place in places for each in place.scope.graph.nodes)
        fix = "" if site.findings.is_full else suggest(node, known)
        return _error(site, "unknown_node", f"there is no node `{node}`", at, fix)
    if name not in _NODE_FACTS:
        return _error(
            site, "unknown_name", f"a node has no `{name}`", at, suggest(name, _NODE_FACTS)
        )
    up, place = next((each for each in holding if site.follows(each[1].scope, node)), holding[0])
    scope = place.scope
    if not site.follows(scope, node):
        return _not_an_ancestor(f"`{node}`", node, place, at)
    shape = _NODE_FACTS[name]
    op = scope.graph.nodes[node].op
    if name == "confidence" and op and TRAITS[op].answered_by == "model":
        scope.lowered[node]["confidence_is_read"] = True
        shape = types.not_null(shape) if site.saw_ok(scope, node) else shape
    term = terms.NodeFact.model_validate({"up": up, "node": node, "name": name, "at": at})
    return Typed(term, shape, key=(scope, node, name))
