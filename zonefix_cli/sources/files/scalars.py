"""What kubectl makes of an unquoted YAML scalar, which is neither YAML 1.1 nor 1.2."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.capitalize(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in _spellings("inf")},
}
_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LONGEST_INTEGER = 70  # 64 binary digits, a prefix and a sign.


def resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = re.sub(r"(?<=[0-9])_(?=[0-9])", "", text) if text[0] == "." else text.replace("_", "")
    digits = re.sub(r"^0b([-+])", r"\g<1>0b", digits)  # kubectl takes a sign after this prefix too.
    if len(digits) < _LONGEST_INTEGER and (integer := _INTEGER.fullmatch(digits)):
        octal = integer[2].startswith("0") and integer[2].isdigit()
        number = int(digits, 8 if octal else 0)
        if -(2**63) <= number < 2 ** (63 if integer[1] else 64):
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        # kubectl goes through JSON, where 1.0 and 1e3 come out as whole numbers.
        return int(real) if real.is_integer() and abs(real) < 2**53 else real
    return text
