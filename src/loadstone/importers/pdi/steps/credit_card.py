"""The Credit card validator step."""

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.context import Data
from loadstone.importers.pdi.expressions.values import Format, Stream, or_null
from loadstone.importers.pdi.tags import Tag
from loadstone.importers.pdi.texts import column
from loadstone.runtime.sqltext import literal

# How a kind's numbers start, their lengths, its name, and the step's message for one that is not valid. The first kind
# whose start fits decides, even if the length does not.
_KINDS = [
    ("4903|4905|4911|4936|6333|6759", "16, 18, 19", "Switch", "number for SWITCH"),
    ("6304|6706|6771|6709", "16, 17, 18, 19", "Laser", "LASER"),
    ("4", "13, 16", "Visa", "number for Visa."),
    ("5[1-5]", "16", "Mastercard", "number for Mastercard."),
    ("3[47]", "15", "American Express", "number for American Express."),
    ("2014|2149", "15", "En Route", "number for En Route."),
    ("3[68]|30[0-5]", "14", "Diner's CLub/Carte Blanche", "number for Diner's CLub/Carte Blanche."),
    ("6011", "16", "Discover", "number for Discover"),
    ("3", "16", "JCB1", "number for JCB1"),
    ("2131|1800", "15", "JCB2", "number for JCB2"),
    ("5610", "16", "BankCard", "bank card"),
    ("5018|5020|5038|6761|6763", "12, 13, 14, 15, 16, 17, 18, 19", "Maestro", "number for MAESTRO"),
    ("6334|6767", "16, 18, 19", "Solo", "number for SOLO"),
    ("192|122", "", "Airplus", "AIRPLUS"),
    ("8699", "15", "Voyager", "VOYAGER"),
]
_DIGITS, _KIND = "number of the card", "kind of the card"


def _validator(stream: Stream, tag: Tag) -> list[Data]:
    text = stream.text_of(tag.text("fieldname"))
    text = or_null(f"regexp_replace({text}, '\\D', '', 'g')") if tag.flag("onlydigits") else text
    number, kind = column(_DIGITS), column(_KIND)
    cases = [
        f"WHEN regexp_full_match({number}, '({start})\\d*') THEN "
        + (f"if(length({number}) IN ({lengths}), {index}, NULL)" if lengths else str(index))
        for index, (start, lengths, _, _) in enumerate(_KINDS, 1)
    ]
    # Hop renamed Carte, Pentaho's server, in the card's name too.
    carte = ("HopServer", "Hop Server") if stream.context.is_hop else ("Carte", "Carte")
    names = ", ".join(literal(name.replace("Carte", carte[0])) for _, _, name, _ in _KINDS)
    faults = ", ".join(literal("Not a valid " + fault.replace("Carte", carte[1])) for *_, fault in _KINDS)
    message = (
        f"CASE WHEN {number} IS NULL THEN 'Card number cannot be blank!' "
        f"WHEN regexp_matches({number}, '[^\\d\\s.-]') THEN 'Credit card number can only contain numbers' "
        f"WHEN NOT passes_luhn({number}) THEN coalesce([{faults}][{kind}], 'This card is not valid!') END"
    )
    results = {
        "resultfieldname": (f"coalesce(passes_luhn({number}), false)", "Boolean"),
        "cardtype": (f"CASE WHEN passes_luhn({number}) THEN [{names}][{kind}] END", "String"),
        "notvalidmsg": (message, "String"),
    }
    columns = [{"name": _DIGITS, "expression": text}, {"name": _KIND, "expression": f"CASE {' '.join(cases)} END"}]
    for key, (sql, type) in results.items():
        if name := tag.text(key):
            columns.append(stream.added(name, sql, Format(type)) | {"name": texts.with_variables(name)})
    return stream.compute(columns, [_DIGITS, _KIND])


STEPS = {"CreditCardValidator": _validator}
