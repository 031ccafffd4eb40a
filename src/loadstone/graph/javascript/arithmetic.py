"""Rewriting a script so that it calculates in exact decimals, by the functions of `arithmetic.js`."""

import json
import re

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from loadstone.runtime.errors import UsageError

_FUNCTIONS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder", "**": "power"}
_FUNCTIONS |= {"&": "and", "|": "or", "^": "xor", "<<": "shiftLeft", ">>": "shiftRight", ">>>": "shiftUnsigned"}
_COMPARISONS = {
    "==": "equal",
    "!=": "unequal",
    "===": "strictlyEqual",
    "!==": "strictlyUnequal",
    "<": "less",
    ">": "greater",
    "<=": "atMost",
    ">=": "atLeast",
}
_MAKES_BIGINTS = re.compile(r"\bBigInt\b|\b\d\w*n\b")
_LONG_LITERAL = re.compile(r"(?=.{16})\d*\.?\d*(e[-+]?\d+)?", re.IGNORECASE)


def setup_for(scripts: str) -> str:
    """The JavaScript to run before these scripts, once they are rewritten."""
    return f"__arithmetic.start({json.dumps(bool(_MAKES_BIGINTS.search(scripts)))});"


def with_exact_arithmetic(script: str) -> str:
    source = script.encode()
    root = Parser(Language(tree_sitter_javascript.language())).parse(source).root_node
    if root.has_error:
        raise UsageError(f"Line {_line_of_error(root)} of the script has syntax that is too unusual. Rewrite it.")
    try:
        return _Rewriter(source).between(0, len(source), root.children)
    except RecursionError:
        raise UsageError("An expression of the script is too long. Split it into several statements.") from None


def _line_of_error(node: Node) -> int:
    while child := next((each for each in node.children if each.has_error), None):
        node = child
    return node.start_point.row + 1


class _Rewriter:
    def __init__(self, source: bytes) -> None:
        self._source = source

    def between(self, start: int, end: int, nodes: list[Node]) -> str:
        """The text between two places, with these nodes in it rewritten."""
        parts = []
        for node in nodes:
            parts += [self._source[start : node.start_byte].decode(), self._rewritten(node)]
            start = node.end_byte
        return "".join(parts) + self._source[start:end].decode()

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode()

    def _rewritten(self, node: Node) -> str:
        left, right, argument = map(node.child_by_field_name, ("left", "right", "argument"))
        token = node.child_by_field_name("operator")
        operator = token.type if token else ""
        if node.type == "binary_expression" and left and right and (name := (_FUNCTIONS | _COMPARISONS).get(operator)):
            return _call(name, self._rewritten(left), self._rewritten(right))
        if node.type == "augmented_assignment_expression" and left and right and operator[:-1] in _FUNCTIONS:
            return self._assignment(left, _FUNCTIONS[operator[:-1]], self._rewritten(right))
        if node.type == "update_expression" and argument:
            by = "1" if operator == "++" else "-1"
            if argument.start_byte == node.start_byte:
                return _call("beforeStep", self._assignment(argument, "postfixStep", by))
            return _call("step", self._assignment(argument, "step", by), "0")
        if node.type == "unary_expression" and argument and operator == "+":
            return _call("number", self._rewritten(argument))
        if node.type == "number" and _LONG_LITERAL.fullmatch(digits := self._text(node).replace("_", "")):
            return json.dumps(digits) if _is_key(node) else _call("literal", json.dumps(digits))
        if node.type == "template_substitution" and not _is_tagged(node):
            inner = self.between(node.start_byte + 2, node.end_byte - 1, node.children[1:-1])
            return "${" + _call("text", f"({inner})") + "}"
        return self.between(node.start_byte, node.end_byte, node.children)

    def _assignment(self, target: Node, function: str, value: str) -> str:
        while target.type == "parenthesized_expression":
            target = next(each for each in target.named_children if not each.is_extra)
        if reference := self._reference(target):
            return f"{reference}(__arithmetic.{function}, {value})"
        text = self._rewritten(target)
        return f"{text} = {_call(function, text, value)}"

    def _reference(self, target: Node) -> str | None:
        """A call that evaluates the target's object and index once. None if evaluating them twice does no harm."""
        owner, index, name = map(target.child_by_field_name, ("object", "index", "property"))
        if owner and index:
            key = f"({self._rewritten(index)})"
            if owner.type == "super":
                return _reference_by(key, "super[part]")
            return _call("property", self._rewritten(owner), key)
        if not owner or not name or owner.type in ("this", "super"):
            return None
        if name.type == "private_property_identifier":
            return _reference_by(self._rewritten(owner), f"part.{self._text(name)}")
        return _call("property", self._rewritten(owner), json.dumps(self._text(name)))


def _reference_by(part: str, target: str) -> str:
    """Only code inside the class can reach `super` or a private name. In `target`, `part` is that part's value."""
    return _call("reference", part, f"(part) => {target}", f"(part, value) => {target} = value")


def _call(function: str, *arguments: str) -> str:
    # The space keeps it apart from a keyword, as in `return(a)+b`.
    return f" __arithmetic.{function}({', '.join(arguments)})"


def _is_key(node: Node) -> bool:
    return node.parent is not None and node.parent.child_by_field_name("key") == node


def _is_tagged(substitution: Node) -> bool:
    call = substitution.parent and substitution.parent.parent
    return call is not None and call.child_by_field_name("arguments") == substitution.parent
