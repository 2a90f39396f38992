"""Values as Python and NumPy print them, which is how pandas saves a list or an object in a cell. Nothing is run."""

import ast
import re
from typing import Any

MAX_TOKENS = 200_000  # The parser takes about a kilobyte for each.

# A token that can end a value, and the space before another value: NumPy leaves out the comma there.
_TOKEN = re.compile(r"""(b?'(?:[^'\\]|\\.)*+'?|b?"(?:[^"\\]|\\.)*+"?|[\]})]|[\w.+-]++)(\s++(?=[\w'"\[{(.+-]))?""")
_NAMES = {"nan": None, "NaN": None, "NaT": None, "inf": None, "null": None, "true": True, "false": False}
_WRAPPERS = re.compile(r"array|list|u?int\d+|float\d+|str_|bool_?|Timestamp|UUID|Decimal")
_MESSAGE = re.compile(r"(Human|AI|System|Tool)Message")


def read_literal(text: str) -> Any:
    """What the text stands for, in JSON's types. Raises ValueError if it is no literal."""
    with_commas, tokens = _TOKEN.subn(lambda token: token[1] + ("," if token[2] else ""), text.strip(), MAX_TOKENS)
    if tokens == MAX_TOKENS:
        raise ValueError("too many values")
    try:
        (value,) = _value(ast.parse(f"[{with_commas}]", mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError) as error:  # The last is the parser's word for deep nesting.
        raise ValueError("not a literal") from error
    return value


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name(name) if name in _NAMES:
            return _NAMES[name]
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(names, values):
            return {str(_value(name)): _value(value) for name, value in zip(names, values, strict=True)}
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [inner]) if _WRAPPERS.fullmatch(name):
            return _value(inner)
        case ast.Call(ast.Name(name), [], fields) if kind := _MESSAGE.fullmatch(name):  # LangChain's and Ragas's.
            return {"type": kind[1].lower()} | {str(field.arg): _value(field.value) for field in fields}
    raise ValueError("not a literal")
