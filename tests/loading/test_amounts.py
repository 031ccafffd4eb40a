import pytest

AMOUNTS = [
    (["$1,018.87", "-$18.87", "$-2", "($3.50)", "$ (4.00)", " $ -   ", "7"], "1018.87 -18.87 -2 -3.50 -4.00 0 7"),
    (["18,87 €", "-1.018,87\u00a0€", "2 EUR", "3,50- €"], "18.87 -1018.87 2 -3.50"),
    (["(5.00)", "5.00-", "1,250.50"], "-5.00 -5.00 1250.50"),
    (["£1,250", "£300"], "1250 300"),
    (["CHF 1'250.50"], "1250.50"),
]


def column(values):
    return "id,v\n" + "".join(f'{id},"{value}"\n' for id, value in enumerate(values))


def stored(db):
    return " ".join(text for (text,) in db("SELECT v::text FROM t ORDER BY id"))


@pytest.mark.parametrize("create", [False, True], ids=["table", "create"])
@pytest.mark.parametrize(("written", "meant"), AMOUNTS)
def test_the_amount_meant(db, cli, written, meant, create):
    if not create:
        db("CREATE TABLE t (id int, v numeric)")
    cli.load(column(written), "--create")
    assert (stored(db), db.types()["v"]) == (meant, "numeric")


@pytest.mark.parametrize("values", [["(1)", "(2)"], ["CAD100", "CAD200"], ["$5", "free"], ["1-2", "3-"]])
def test_codes_that_resemble_amounts_stay_text(db, cli, values):
    cli.load(column(values), "--create")
    assert stored(db) == " ".join(values)


def test_what_is_no_amount_is_a_reject_that_shows_it(db, cli):
    db("CREATE TABLE t (id int, v numeric)")
    odd = ["(-5)", "-5-", "(5", "$5$", "$1.2.3"]
    result = cli.load(column(["$1.50", *odd]), "--error-limit", "5")
    assert [value in reason for value, reason in zip(odd, result.reasons, strict=True)] == [True] * 5
    assert "amounts in $ in v" in result.json["files"][0]["read_as"]


@pytest.mark.parametrize("other", ["€2", "C$2"])
def test_two_currencies_stop_the_load_however_far_apart(db, cli, small_blocks, other):
    error = cli.load(column(["$1"] * 2000 + [other]), "--create", "--error-limit", "100%").error
    assert f'line 2002, column v: "{other}" is in {other[:-1]}, but earlier values are in $' in error
    assert cli.load_from("in.csv", "--create", "--columns", "v text").counts == {"inserted": 2001}


@pytest.mark.parametrize(
    ("answer", "meant"), [("number", "12 -0.5 250 7.25 3"), ("v=fraction", "0.12 -0.005 2.50 0.0725 3")]
)
def test_a_percentage_is_asked_about(db, cli, answer, meant):
    error = cli.load(column(["12%", "-0.5%", "250%", "7.25 %", "3"]), "--create").error
    assert "--percent number    12% is 12\n  --percent fraction  12% is 0.12" in error
    cli.load_from("in.csv", "--create", "--percent", answer)
    assert stored(db) == meant


def test_an_expression_gets_a_number_or_the_text_as_it_needs(db, cli):
    db("CREATE TABLE t (id int, twice numeric, bare numeric, written text)")
    maps = ["twice=a * 2", "bare=rtrim(b, '%')::numeric", "written=c"]
    cli.load("id,a,b,c\n1,$1.50,12%,$3\n", *(part for each in maps for part in ("--map", each)))
    assert db.rows() == [(1, 3, 12, "$3")]


@pytest.mark.parametrize(("delimiter", "mark"), [("\t", ","), (";", ".")])
def test_a_mark_that_only_numbers_from_a_thousand_have_is_between_thousands(db, cli, delimiter, mark):
    text = "a|b\n19,582|776\n11,158|1,250\n12,426|6,718\n14,424|2,703\n".replace(",", mark).replace("|", delimiter)
    for unclear in ("776", "7"), ("250", "251"):
        assert "is ambiguous" in cli.load(text.replace(*unclear), "--create").error
    cli.load(text, "--create")
    assert db("SELECT max(a), sum(b) FROM t") == [(19582, 11447)]


@pytest.mark.parametrize("values", [["1.234", "12.500", "950"], ["-7", "1.234 €"], ["1234", "12.500"]])
@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_point_that_only_the_larger_numbers_have_asks(db, cli, values, delimiter):
    text = column(values).replace(",", delimiter)
    assert "--decimal ," in cli.load(text, "--create").error
    assert "is ambiguous" in cli("inspect", "in.csv", "--json").json["warnings"][0]
    cli.load(text, "--create", "--decimal", ",")
    assert stored(db) == " ".join(values).replace(".", "").removesuffix(" €")


@pytest.mark.parametrize("delimiter", ["\t", "|"])
def test_tabs_and_bars_do_not_show_a_decimal_point(db, cli, delimiter):
    db("CREATE TABLE t (id int, v numeric)")
    text = "id,v\n1,12.345\n2,245.100\n"
    assert "is ambiguous" in cli.load(text.replace(",", delimiter)).error
    assert cli.load(f"{text}3,0.500\n".replace(",", delimiter)).counts == {"inserted": 3}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("day,v\n31.01.2026,12.345\n", []),
        ("day,v\n,12.345 €\n", []),
        ("day,v\n,45.000\n,52.500\n,24.990\n", []),
        ("a 12.345\n", ["--format", "fixed", "--widths", "day:2,v:6", "--no-header"]),
    ],
    ids=["a German date", "euros", "round numbers", "fixed widths"],
)
def test_a_sign_of_thousands_asks_though_commas_are_between_the_fields(db, cli, text, options):
    db("CREATE TABLE t (day text, v numeric)")
    assert "is ambiguous" in cli.load(text, *options).error
    cli.load(text, *options, "--decimal", ",")
    assert db.value("SELECT min(v) FROM t") > 12_000


def test_a_point_in_a_column_that_earlier_files_had_in_the_thousands_asks(db, cli):
    db("CREATE TABLE t (id int, v numeric)")
    cli.load(column(["12345", "48211"]), name="1.csv")
    assert "is ambiguous" in cli.load(column(["12.347", "48.102"]), name="2.csv").error


@pytest.mark.parametrize("order", [1, -1])
def test_the_numbers_with_no_point_may_be_in_another_batch(db, cli, small_blocks, order):
    db("CREATE TABLE t (id int, v numeric)")
    values = (["950"] * 1000 + [""] * 1000 + ["1.234"] * 1000)[::order]
    assert "is ambiguous" in cli.load(column(values)).error
    assert cli.load(column([*values, *[""] * 1000, "0.5"])).code == 0
    assert db.value("SELECT min(v)::text FROM t WHERE v > 1") == "1.234"


def test_decimal_commas_long_after_an_assumed_point_ask_about_the_first_value(db, cli, small_blocks):
    db("CREATE TABLE t (id int, v numeric)")
    error = cli.load(column(["1.234", *[""] * 2000, "7,25"])).error
    assert 'line 2, column v: "1.234" is ambiguous' in error
    assert "only much later rows show that it is for thousands" in error
    cli.load_from("in.csv", "--decimal", ",")
    assert db.value("SELECT sum(v)::text FROM t") == "1241.25"


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("1,1.234\n2,12.500\n3,0\n", "a decimal point assumed, not thousands, in v"),
        ("1.5,1.234\n2,950\n", "a decimal point, as in other columns, in v"),
        ("1.5,1.234\n2,12.500\n", None),
        ("1,1.234\n2,0.500\n3,950\n", None),
        ("1,1.234\n2,1500\n3,950\n", None),
    ],
)
def test_three_decimals_load_and_only_a_guess_is_reported(db, cli, rows, said):
    db("CREATE TABLE t (w numeric, v numeric)")
    (file,) = cli.load(f"w,v\n{rows}").json["files"]
    assert db("SELECT v::text FROM t WHERE w < 2") == [("1.234",)]
    for facts in (file["read_as"], cli("inspect", "in.csv", "--json").json["read_as"]):
        assert [fact for fact in facts if "decimal" in fact] == [said] * bool(said)


def test_a_decimal_point_from_an_earlier_file_is_reported(db, cli):
    cli.load(column(["1.5"]), "--create", name="1.csv")
    assert "a decimal point, as in other files, in v" in cli.load(column(["1.234", "950"]), name="2.csv").err
