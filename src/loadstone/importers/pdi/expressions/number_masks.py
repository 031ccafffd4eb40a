"""Java's number patterns, as SQL."""

import re
from dataclasses import dataclass

from loadstone.importers.pdi.tags import UnsupportedError
from loadstone.importers.pdi.texts import constant

_MASK = re.compile(r"([^#0,.]*)([#0,]*)(?:\.([#0]*))?([^#0,.]*)")


@dataclass(frozen=True)
class NumberMask:
    prefix: str
    whole: str
    fraction: str
    suffix: str
    # What stands round a negative number.
    negative: tuple[str, str]
    decimal: str
    group: str

    @classmethod
    def parse(cls, mask: str, decimal: str, group: str, currency: str) -> "NumberMask":
        forms = [_MASK.fullmatch(form.replace("'", "").replace("¤", currency or "$")) for form in mask.split(";")[:2]]
        positive, negative = forms[0], forms[-1]
        if not positive or not negative or "E" in positive[4] or "‰" in mask:
            raise UnsupportedError(f"has the number mask {mask}")
        around = (negative[1], negative[4]) if negative is not positive else (f"-{positive[1]}", positive[4])
        if around == (positive[1], positive[4]):
            around = (f"-{positive[1]}", positive[4])
        group = (group[:1] or ",") * ("," in positive[2])
        return cls(positive[1], positive[2], positive[3] or "", positive[4], around, decimal[:1] or ".", group)

    @property
    def _is_percent(self) -> bool:
        return "%" in self.prefix + self.suffix

    def plain(self, text: str) -> str:
        """SQL for the text with a decimal point, and nothing else round its digits."""
        if self.negative[0].startswith("("):
            text = f"regexp_replace({text}, '^\\s*\\((.*)\\)\\s*$', '-\\1')"
        for mark in (self.prefix.strip(), self.suffix.strip(), self.group * (self.group != self.decimal)):
            text = f"replace({text}, {constant(mark)}, '')" if mark else text
        if self.decimal != ".":
            text = f"translate({text}, {constant(self.decimal + '.')}, '.?')"
        return f"({text} || 'e-2')" if self._is_percent else text

    def written(self, number: str) -> str:
        least, most = self.fraction.count("0"), len(self.fraction)
        size = f"abs({number}){' * 100' * self._is_percent}"
        # With no digit that must be there, Java still writes one, unless it writes a fraction that must.
        digits = self.whole.count("0") or int(not least)
        text = f"pdi_digits({size}, {digits}, {least}, {most})"
        if self.group:
            width = len(self.whole.rpartition(",")[2]) or 3
            text = f"pdi_grouped({text}, {width})"
        if (self.decimal, self.group or ",") != (".", ","):
            text = f"translate({text}, '.,', {constant(self.decimal + self.group)})"
        forms = [
            " || ".join(filter(None, [before and constant(before), text, after and constant(after)]))
            for before, after in (self.negative, (self.prefix, self.suffix))
        ]
        return f"CASE WHEN {number} < 0 THEN {forms[0]} ELSE {forms[1]} END"
