"""Checks the names and types of what a tool or a callee is passed. The verifier checks ranges."""

from dataclasses import dataclass

from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.operators import null_fix, report_null, spelling
from lattice.compiler.typechecking.scopes import Site
from lattice.compiler.typechecking.types import Type
from lattice.compiler.typechecking.values import TypedExpression
from lattice.lir.errors import nearest, suggest
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.terms import Term
from lattice.lir.values import preview


@dataclass(frozen=True)
class ArgumentChecker:
    """Checks a value against the parameters of one tool or callee."""

    site: Site
    name: str
    noun: str
    """What it calls a field: "argument" or "input"."""
    drops_null: bool
    """Whether null for an optional field, at the top, means leaving it out."""

    def receive(self, value: TypedExpression, wanted: Type) -> Expression:
        self.fit(value.typed.term, value.type, wanted)
        term = self._requiring_presence(value.typed.term, wanted, self.drops_null)
        return Expression(text=value.expression.text, term=term, at=value.expression.at)

    def _requiring_presence(self, term: Term, wanted: Type, drops_null: bool = False) -> Term:
        """Make a read of an absent field fail, naming the field, where null is not allowed."""
        if isinstance(term, terms.Member) and "null" not in types.kinds(wanted):
            return term.model_copy(update={"optional": False})
        if not isinstance(term, terms.Record) or "object" not in types.kinds(wanted):
            return term
        shape = types.only(wanted, "object")
        items = tuple(
            item
            if drops_null and name not in shape.get("required", ())
            else self._requiring_presence(item, types.field(shape, name))
            for name, item in zip(term.names, term.items, strict=True)
        )
        return term.model_copy(update={"items": items})

    def fit(self, term: Term, given: Type, wanted: Type, path: str = "") -> None:
        if not given or not wanted or given == types.NEVER:
            return
        error = self.site.findings.error
        found, admitted = types.kinds(given), types.kinds(wanted)
        needs = f"`{self.name}` needs {types.describe(admitted)}" + (path and f" for `{path}`")
        if not (found - {"null"} or found) & admitted:
            fix = ""
            if found == {"string"} and "number" in admitted:
                fix = "convert it with `{{ number(…) }}`"
            elif found == {"number"} and "string" in admitted:
                fix = "put it in quotes, or convert it with `{{ string(…) }}`"
            error("type", f"{needs}, but this is {types.describe(found)}", term.at, fix)
            return
        if "null" in found - admitted:
            fix = null_fix(spelling(term), given)
            report_null(self.site, given, f"{needs}, but this", term.at, fix)
        offered, allowed = (types.only(each, "string").get("enum") for each in (given, wanted))
        if offered and allowed and not set(offered) & set(allowed):
            message = f"`{self.name}` does not take {preview(offered[0])} for `{path}`"
            error("unknown_label", message, term.at, suggest(offered[0], allowed))
        if "array" in found & admitted:
            self.fit(term, types.element(given), types.element(wanted), f"{path}[*]")
        if "object" in found & admitted:
            self.fields(term, types.only(given, "object"), types.only(wanted, "object"), path)

    def fields(self, term: Term, given: Type, wanted: Type, path: str) -> None:
        error, prefix = self.site.findings.error, path and f"{path}."
        written = (
            dict(zip(term.names, term.items, strict=True)) if isinstance(term, terms.Record) else {}
        )
        offered, declared = given.get("properties", {}), wanted.get("properties", {})
        required = wanted.get("required", ())
        missing = [name for name in required if name not in offered]
        is_strict = types.lists_its_fields(wanted) if written else types.is_closed(wanted)
        for name, shape in offered.items():
            part = written.get(name, term)
            if name not in declared and is_strict:
                if meant := nearest(name, missing):
                    missing.remove(meant)
                fix = (
                    suggest(meant or name, declared)
                    if written or meant
                    else "list the fields to pass, or PACK them with `pick`"
                )
                error(
                    "unknown_argument",
                    f"`{self.name}` has no {self.noun} `{prefix}{name}`",
                    part.at,
                    fix or "remove it",
                )
                continue
            if name not in required and self.drops_null and not path:
                shape = types.not_null(shape)
            self.fit(part, shape, types.field(wanted, name), prefix + name)
        for name in missing if types.lists_its_fields(given) else ():
            message = f"`{self.name}` needs the {self.noun} `{prefix}{name}`"
            error("missing_argument", message, term.at, f"add `{name}`")
