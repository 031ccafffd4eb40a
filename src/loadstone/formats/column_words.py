"""Whether a row of words reads as column names, by its vocabulary and by how it differs from the rows below."""

import re
from collections.abc import Callable, Sequence

from loadstone.formats.rows import Row
from loadstone.runtime.names import snake_case

# Singular and lower case. English comes first, then other European languages.
_WORDS = """
abbr abbreviation abstract account acronym action activity actor address age agency airline airport album alias amount
animal answer area article artist attribute author body book borough branch brand breed business candidate capital
caption carrier case category channel character child city class client club code col color colour column command
comment committee company component contact content continent cost country county course currency customer data dataset
date day default definition department dept desc description dest destination detail device director district division
document domain email employee end entity entry event example feature field file first folder food format from fruit
function gender gene genre genus grade group header host icon id identifier image index industry info input institution
iso issue item job key keyword kind label lang language last league lemma level license line link list locale location
login mail make manager manufacturer meaning measure member message method metric model module month movie municipality
name nationality neighborhood node note notice num number object occupation office operator option order org
organisation organization origin original output owner package page parameter parent part party password path pattern
period person pet phone phrase place platform player position post postcode prefix price priority product profession
program project property province publisher purpose qty quantity quarter question quote rank rating reason ref reference
region relation remark repo request resource response result role route sale sample school score season section sector
segment sentence sentiment series service setting sex shop site size sku slug song source speaker species sport stage
start state station status step store street string style subject suffix summary supplier surname symbol synonym table
tag target task team term text ticker time title to token tool topic total town translation txt type unit university uri
url user uuid val value variable variant vendor venue version village ward web website week what when where who word
year zip zone
depth distance duration height length range rate weight width
chinese english french german italian japanese portuguese russian spanish
abteilung adresse anschrift anzahl art artikel bemerkung benutzer beschreibung betrag bezeichnung bezirk bundesland
datum einheit farbe firma frage gemeinde gruppe jahr kategorie kreis kunde land menge monat nr nummer ort plz preis
produkt quelle schlüssel sprache stadt strasse straße titel typ wert wort
catégorie commune département libelle libellé lieu mot nom pays prenom prénom produit région titre valeur ville
apellido categoria categoría ciudad clave cliente codigo código departamento descripcion descripción direccion dirección
empresa entidad estado fecha municipio nombre pais país palabra producto provincia región tipo titulo título valor
bairro cidade descricao descrição endereço nome produto sigla
città codice cognome comune denominazione descrizione indirizzo regione titolo valore
adres gemeente naam omschrijving plaats provincie soort waarde
kommun kommune namn navn nimi nazwa miasto kod název obec nama kota kode
адрес город имя категория код название наименование описание регион страна тип фамилия
"""
_KNOWN = frozenset(_WORDS.split())
# Compounds such as `username`, and scripts that have no spaces.
_COMPOUND = re.compile(
    r"..(name|code|type|date|nummer|bezeichnung|naam|namn|navn)$|名|类|類|地址|住所|编号|番号|コード|내용|이름|명$"
)
_PLACEHOLDER = re.compile(r"[a-zA-Z]\d?|foo|bar|baz")
_MAX_WORDS = 4
# What fewer rows than this have in common may be chance.
_ENOUGH_ROWS = 5
_STYLES: list[Callable[[str], object]] = [
    str.islower,
    str.isupper,
    str.isascii,
    lambda text: text[0].isupper(),
    lambda text: "_" in text,
    lambda text: text.endswith("?"),
    lambda text: bool(re.search(r"\d", text)),
    lambda text: bool(re.search(r"[^\w\s]", text)),
]


def has_column_word(text: str) -> bool:
    words = _words(text)
    return len(words) <= _MAX_WORDS and any(map(_is_known, words))


def is_all_column_words(text: str) -> bool:
    words = _words(text)
    return 0 < len(words) <= _MAX_WORDS and all(map(_is_known, words))


def stands_out(row: Row, below: Sequence[Row], positions: Sequence[int]) -> bool:
    """Whether anything at these positions sets the row apart from the rows below, as a header."""
    texts = [row.texts[at] for at in positions if at in row.texts]
    if all(map(_PLACEHOLDER.fullmatch, texts)):
        return True
    if len(texts) > 1 and all(map(is_all_column_words, texts)):
        return True
    if len(texts) > 1 and all(map(has_column_word, texts)):
        alike = sum(all(has_column_word(each.texts.get(at, "")) for at in positions) for each in below)
        if alike * 3 < len(below):
            return True
    columns = {at: [each.texts[at] for each in below if at in each.texts] for at in positions}
    return any(
        _differs(row.texts[at], values) if at in row.texts else len(values) == len(below)
        for at, values in columns.items()
    )


def _differs(text: str, values: list[str]) -> bool:
    if not values:
        return True
    if text in values:
        return is_all_column_words(text)
    lengths = set(map(len, values))
    if not min(lengths) / 2 <= len(text) <= max(lengths) * 2:
        return True
    is_one_length = len(lengths) == 1 and len(text) not in lengths
    has_other_spacing = (" " in text) not in (" " in each for each in values)
    if len(values) >= _ENOUGH_ROWS and (is_one_length or has_other_spacing or len(set(values)) * 3 <= len(values)):
        return True
    if any(style(text) not in map(style, values) for style in _STYLES):
        return True
    for test, share in ((is_all_column_words, 0.15), (has_column_word, 0.05)):
        if test(text) and sum(map(test, values)) <= share * len(values):
            return True
    return False


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\d_]+", snake_case(text)) if len(text) < 60 else []
    return [word for word in words if word not in ("of", "de", "del", "di")]


def _is_known(word: str) -> bool:
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return not _KNOWN.isdisjoint(forms) or bool(_COMPOUND.search(word))
