"""Resolves a parsed term and infers its type.

A test such as `exists(x)` or `x != null` yields facts for when it holds and for when it does not.
`and`, `or`, both kinds of `if` and an edge's `when` pass them on, and a path that they show to be
present loses its "or null".
"""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_

from lattice.compiler.typechecking import operators, reads, types
from lattice.compiler.typechecking.operators import report_null, require, spelling
from lattice.compiler.typechecking.reads import unknown
from lattice.compiler.typechecking.scopes import Facts, Site, Typed
from lattice.compiler.typechecking.types import Type
from lattice.lir.errors import nearest, suggest
from lattice.lir.expressions import terms
from lattice.lir.expressions.functions import FUNCTIONS, EvaluationError
from lattice.lir.expressions.terms import Term

UNREADABLE = terms.Bound(up=0)
"""Takes the place of text that could not be parsed."""

_ONLY_IN = {
    terms.CANDIDATE: "`$out` is a node's own result, so it exists only in `checks` and `until`",
    terms.ARGUMENTS: "`$args` exists only in a policy on a tool call",
}
_OPERATORS = frozenset({"neg", "and", "or", "not", "in", "if"})
_HABITS = {"True": "true", "False": "false", "None": "null", "$input": "$in", "$var": "$vars"}


@dataclass(frozen=True)
class Checker:
    """Type-checks the expressions at one site, with the local names that are in scope there."""

    site: Site
    names: Mapping[str, Typed] = field(default_factory=dict)
    """`$out`, `$args` and the variables of comprehensions."""
    in_policy: bool = False

    def binding(self, name: str, shape: Type, key: tuple[Hashable, ...] = ()) -> "Checker":
        local = Typed(terms.Local(name=name), shape, key=key or (object(),))
        return replace(self, names={**self.names, name: local})

    def reading(self, written: str, name: str, shape: Type) -> "Checker":
        """Return a checker that takes a read, such as `$ctx.index`, for the local `name`."""
        local = Typed(terms.Local(name=name), shape, key=(object(),))
        return replace(self, names={**self.names, written: local})

    def knowing(self, facts: Facts) -> "Checker":
        return replace(self, site=self.site.knowing(facts)) if facts else self

    def check(self, term: Term, *, guarded: bool = False) -> Typed:
        """Resolve a term and infer its type. `guarded` says that it may be unset."""
        if path := self._read_path(term):
            own = self.names.get(".".join(path))
            return self._narrowed(own or reads.resolve(path, self.site, term.at))
        match term:
            case terms.Const():
                return Typed(term, types.of_value(term.value))
            case terms.Local():
                return self._local(term)
            case terms.Member():
                return self._member(term, guarded)
            case terms.Item():
                return self._item(term, guarded)
            case terms.Comprehension():
                return self._comprehension(term, guarded)
            case terms.Apply():
                return self._apply(term, guarded)
            case terms.ListOf() | terms.Record() | terms.Template():
                items = [self.check(item, guarded=guarded) for item in term.items]
                return _built(term, items, _collection_type(term, items))
        return unknown(term.at)  # Text parses to no read, so this is `UNREADABLE`.

    def _error(self, code: str, message: str, term: Term, fix: str = "") -> Typed:
        self.site.findings.error(code, message, term.at, fix)
        return unknown(term.at)

    def _read_path(self, term: Term) -> list[str] | None:
        """Return the names in a term that is just a read, such as `$vars.claim`, or else None."""
        path: list[str] = []
        while isinstance(term, terms.Member):
            path.insert(0, term.name)
            term = term.of
        if not isinstance(term, terms.Local) or term.name not in reads.STATE:
            return None
        path.insert(0, term.name)
        return path if len(path) == 1 or reads.is_partial(path[:-1]) else None

    def _narrowed(self, value: Typed, owner: Facts = 0) -> Typed:
        if value.key is None:
            return value
        compilation = self.site.compilation
        if compilation.holds(self.site.facts, "present", value.key):
            value = replace(value, type=types.not_null(value.type), is_set=True)
        present = owner | compilation.fact("present", value.key)
        return replace(value, present=present, if_true=present, if_false=present)

    def _local(self, term: terms.Local) -> Typed:
        name = term.name
        if name in self.names:
            return self._narrowed(replace(self.names[name], term=term))
        if name in _ONLY_IN:
            fix = "read a node's result by the variable in its `out`"
            return self._error("unknown_name", _ONLY_IN[name], term, fix)
        bare = name.removeprefix("$")
        if name in _HABITS or f"${name}" in reads.NAMESPACES:
            fix = f"write `{_HABITS.get(name, f'${name}')}`"
        elif f"$vars.{bare}" in self.site.scope.writers:
            fix = f"write `$vars.{bare}`"
        elif self.site.scope.bound == f"$tmp.{bare}":
            fix = f"write `$tmp.{bare}`"
        elif bare in self.site.scope.bound_type.get("properties", ()):
            fix = f"write `{self.site.scope.bound}.{bare}`"
        elif name != bare:
            meant = nearest(name, reads.NAMESPACES)
            fix = f"did you mean `{meant}`?" if meant else "if it is text, write `{$literal: …}`"
        else:
            fix = f'if it is text, put it in quotes: "{name}"'
        return self._error("unknown_name", f"nothing is named `{name}`", term, fix)

    def _owner(self, term: terms.Member | terms.Item, guarded: bool, *kinds: str) -> Typed | None:
        owner = self.check(term.of, guarded=guarded)
        found, name = types.kinds(owner.type), spelling(term.of)
        if found - {"null"} and not found & set(kinds):
            part = f"field `{term.name}`" if isinstance(term, terms.Member) else "items"
            fix = ""
            if "array" in found and isinstance(term, terms.Member):
                fix = f"write `{name}[*].{term.name}` for every item's, or `{name}[0].{term.name}`"
                fix = f"write `len({name})`" if term.name in ("length", "size", "count") else fix
            message = f"`{name}` is {types.describe(found)}, so it has no {part}"
            self._error("type", message, term, fix)
            return None
        if types.may_be_null(owner.type) and not guarded:
            fix = f"give a default, `{spelling(term)} ?? …`, or test `exists({name})` first"
            report_null(self.site, owner.type, f"`{name}`", term.of.at, fix)
        return owner

    def _member(self, term: terms.Member, guarded: bool) -> Typed:
        if (owner := self._owner(term, guarded, "object")) is None:
            return unknown(term.at)
        shape, name = types.only(owner.type, "object"), term.name
        declared = shape.get("properties", {})
        if name not in declared and types.lists_its_fields(shape):
            message = f"`{spelling(term.of)}` has no field `{name}`"
            fix = self._dropped(owner.term, name) or suggest(name, declared)
            return self._error("unknown_field", message, term, fix)
        is_required = name in shape.get("required", ())
        optional = (name in declared or term.optional) and not is_required
        held = types.NEVER if shape == types.NEVER else types.field(shape, name)
        absent = types.NULL if "required" in shape else types.ABSENT
        found = Typed(
            terms.Member(of=owner.term, name=name, optional=optional, at=term.at),
            types.union([held, absent]) if optional else held,
            key=owner.key and (*owner.key, ".", name),
            is_set=owner.is_set and shape == owner.type and (optional or is_required),
        )
        return self._narrowed(found, owner.present)

    def _dropped(self, owner: Term, name: str) -> str:
        """Suggest a fix for a field that is missing because a PACK did not pick it."""
        if not isinstance(owner, terms.Slot) or owner.up:
            return ""
        node = self.site.scope.graph.nodes[owner.writers[0]]
        if not (picked := node.fields.data("pick")):
            return ""
        add_it = f"`{node.id}` keeps only {', '.join(picked)}; add `{name}` to its `pick`"
        return suggest(name, picked, otherwise=add_it)

    def _item(self, term: terms.Item, guarded: bool) -> Typed:
        owner = self._owner(term, guarded, "array", "object")
        index = self.check(term.index, guarded=guarded)
        if owner is None:
            return unknown(term.at)
        found = types.kinds(owner.type)
        wanted = [key for kind, key in (("array", "number"), ("object", "string")) if kind in found]
        require(self.site, index, "this index", *(wanted or ("number", "string")))
        held = [types.element(owner.type)]
        if "object" in found:
            shape = types.only(owner.type, "object")
            held += [*shape.get("properties", {}).values(), types.field(shape, "\0")]
        is_fixed = isinstance(index.term, terms.Const)
        item = Typed(
            terms.Item(of=owner.term, index=index.term, at=term.at),
            types.union(held),
            key=(*owner.key, "[", spelling(index.term)) if owner.key and is_fixed else None,
            is_set=False,
        )
        return self._narrowed(item, owner.present)

    def _comprehension(self, term: terms.Comprehension, guarded: bool) -> Typed:
        over = self.check(term.over, guarded=guarded)
        fits = require(self.site, over, "`[*]`" if term.name == "*" else "`for`", "array")
        inner = self.binding(term.name, types.element(over.type) if fits else types.ANY)
        where = inner.check(term.where, guarded=guarded) if term.where else None
        if where:
            require(self.site, where, "`if`", "boolean")
        item = inner.knowing(where.if_true if where else 0).check(term.item, guarded=guarded)
        source = types.only(over.type, "array")
        least = 0 if where else source.get("minItems", 0)
        parts = {"over": over.term, "item": item.term, "where": where and where.term}
        return Typed(
            term.model_copy(update=parts),
            types.list_of(types.limited(item.type), least, source.get("maxItems")),
            is_set=over.is_set and item.is_set and (not where or where.is_set),
        )

    def _apply(self, term: terms.Apply, guarded: bool) -> Typed:
        name = term.function
        if not self._is_callable(term):
            for item in term.items:
                self.check(item, guarded=True)
            return unknown(term.at)
        if name in ("and", "or"):
            return self._connective(term, guarded)
        if name == "if":
            return self._conditional(term, guarded)
        catches = name in ("??", "exists", "generated")
        items = [
            self.check(item, guarded=guarded or (catches and index == 0))
            for index, item in enumerate(_operands(term))
        ]
        if name == "??":
            shape = types.union([types.not_null(items[0].type), items[1].type])
            is_set = items[1].is_set or (
                items[0].is_set and "null" not in types.kinds(items[0].type)
            )
            is_false = isinstance(items[1].term, terms.Const) and items[1].term.value is False
            return replace(
                _built(term, items, shape),
                is_set=is_set,
                if_true=items[0].present if is_false else 0,
                unless_default=items[0].present,
            )
        if name == "exists":
            return replace(
                _built(term, items, types.BOOLEAN), is_set=True, if_true=items[0].present
            )
        if name in operators.POLICY_ARITY:
            return self._policy_test(term, items)
        shape = operators.RULES[name][2](operators.FunctionCall(self.site, name, items))
        if_true, if_false = _implied(name, items)
        return replace(_built(term, items, shape), if_true=if_true, if_false=if_false)

    def _is_callable(self, term: terms.Apply) -> bool:
        name = term.function
        known = operators.ARITY | operators.POLICY_ARITY if self.in_policy else operators.ARITY
        if name not in known:
            functions = sorted(filter(str.isalpha, known.keys() - _OPERATORS))
            meant = nearest(name, functions)
            fix = f"did you mean `{meant}`?" if meant else f"there are {', '.join(functions)}"
            fix = "it can be used only in a policy" if name in operators.POLICY_ARITY else fix
            self._error("unknown_function", f"there is no function `{name}` here", term, fix)
            return False
        least, most = known[name]
        if least <= len(term.items) <= most:
            return True
        count = str(least) if least == most else f"{least} or {most}"
        count = f"at least {least}" if most == operators.MANY else count
        noun = "argument" if count.endswith("1") else "arguments"
        fix = f"put them in a list: `{name}([…])`" if name in ("sum", "any", "all") else ""
        self._error("arity", f"`{name}` takes {count} {noun}, not {len(term.items)}", term, fix)
        return False

    def _connective(self, term: terms.Apply, guarded: bool) -> Typed:
        """Check `and` or `or`, giving each operand the facts that those before it establish."""
        is_and = term.function == "and"
        items, going_on, stops = [], 0, []
        for operand in term.items:
            item = self.knowing(going_on).check(operand, guarded=guarded)
            require(self.site, item, f"`{term.function}`", "boolean")
            stops.append(going_on | (item.if_false if is_and else item.if_true))
            going_on |= item.if_true if is_and else item.if_false
            items.append(item)
        stopped = reduce(and_, stops)
        if_true, if_false = (going_on, stopped) if is_and else (stopped, going_on)
        return replace(_built(term, items, types.BOOLEAN), if_true=if_true, if_false=if_false)

    def _conditional(self, term: terms.Apply, guarded: bool) -> Typed:
        """Check each branch with what the condition shows there, and unite their types."""
        condition = self.check(term.items[0], guarded=guarded)
        require(self.site, condition, "`if`", "boolean")
        then = self.knowing(condition.if_true).check(term.items[1], guarded=guarded)
        otherwise = self.knowing(condition.if_false).check(term.items[2], guarded=guarded)
        return replace(
            _built(term, [condition, then, otherwise], types.union([then.type, otherwise.type])),
            if_true=(condition.if_true | then.if_true) & (condition.if_false | otherwise.if_true),
            if_false=(condition.if_true | then.if_false)
            & (condition.if_false | otherwise.if_false),
        )

    def _policy_test(self, term: terms.Apply, items: list[Typed]) -> Typed:
        if term.function == "called":
            tool, tools = items[0].term, self.site.compilation.catalogue.tools
            if not isinstance(tool, terms.Const) or not isinstance(tool.value, str):
                return self._error("type", "`called` takes a tool's name, in quotes", term)
            if tool.value not in tools:
                message = f"there is no tool `{tool.value}`"
                return self._error("unknown_tool", message, tool, suggest(tool.value, tools))
        if term.function == "approved" and items:
            by, people = items[0].term, self.site.compilation.catalogue.people
            if not isinstance(by, terms.Const) or not isinstance(by.value, str):
                return self._error("type", "`by` takes a person's or group's name, in quotes", term)
            if not people.members(by.value):
                message = f"there is no person or group `{by.value}`"
                return self._error("unknown_person", message, by, people.fix_for(by.value))
        return _built(term, items, types.BOOLEAN)


def _operands(term: terms.Apply) -> tuple[Term, ...]:
    """Return the operands. In `x.note == null`, an absent field reads as null."""
    is_null = [isinstance(each, terms.Const) and each.value is None for each in term.items]
    if term.function not in ("==", "!=") or not any(is_null):
        return term.items
    return tuple(
        each.model_copy(update={"optional": True}) if isinstance(each, terms.Member) else each
        for each in term.items
    )


def _built(term: Term, items: list[Typed], shape: Type) -> Typed:
    resolved = term.model_copy(update={"items": tuple(item.term for item in items)})
    return Typed(resolved, shape, is_set=all(item.is_set for item in items))


def _collection_type(term: Term, items: list[Typed]) -> Type:
    shapes = [item.type for item in items]
    if isinstance(term, terms.Record):
        return types.record(dict(zip(term.names, shapes, strict=True)))
    if isinstance(term, terms.ListOf):
        return types.list_of(types.union(shapes), len(items), len(items))
    return types.text(operators.total([operators.longest_text(item) for item in items]))


def _implied(function: str, items: list[Typed]) -> tuple[Facts, Facts]:
    """Return the facts that a test establishes when it is true, and when it is false."""
    if function == "not":
        return items[0].if_false, items[0].if_true
    match [item.term for item in items]:
        case [terms.Apply(function="??", items=(_, terms.Const() as default)), terms.Const() as to]:
            with suppress(EvaluationError):  # `(x ?? 0) > 5` is false of the default.
                if isinstance(holds := FUNCTIONS[function](default.value, to.value), bool):
                    return (0, items[0].unless_default) if holds else (items[0].unless_default, 0)
    if function == "in" and "null" not in types.kinds(types.element(items[1].type)):
        return items[0].present, 0
    if function not in ("==", "!="):
        return 0, 0
    equal = unequal = 0
    for one, other in (items, items[::-1]):
        equal |= one.present if "null" not in types.kinds(other.type) else 0
        unequal |= one.present if other.type == types.NULL else 0
    return (equal, unequal) if function == "==" else (unequal, equal)
