import datetime
from decimal import Decimal
from itertools import permutations

import pytest

from loadstone.database.catalog import Column
from loadstone.tables.writer.renamed_columns import by_name

LENIENT = ("--error-limit", "100%")


def test_expressions_add_to_pairing_by_name_and_a_blank_one_leaves_a_column_out(db, cli):
    db("CREATE TABLE t (id int, name text, total numeric, note text DEFAULT 'mine')")
    maps = ["--map", "total=qty * unit_price", "--map", 'name=upper("Full Name")', "--map", "note="]
    cli.predicted_load("ID,Full Name,Qty,Unit Price,note\n1,ada,3,2.50,theirs\n", *maps)
    assert db.rows() == [(1, "ADA", Decimal("7.50"), "mine")]


@pytest.mark.parametrize(
    ("type", "text", "expression", "expected"),
    [
        ("numeric", "$5", "replace(v, '$', '')::numeric", 5),
        ("numeric", "n/a", "nullif(v, 'n/a')", None),
        ("int", "1.25", "v * 100", 125),
        ("int", "7", "v / 2", 3),
        ("varchar(3)", "abcdef", "left(v, 3)", "abc"),
        ("text", "1.50", "'#' || v", "#1.50"),
        ("text", "31/01/2024", "v || '!'", "31/01/2024!"),
        ("bool", "active", "v = 'active'", True),
        ("date", "31/01/2024", "v + 1", datetime.date(2024, 2, 1)),
        ("date", "31/01/2024", "to_date(v, 'DD/MM/YYYY')", datetime.date(2024, 1, 31)),
        ("date", "01/02/2024\n31/01/2024", "greatest(ext.v::date, '2024-02-01')", datetime.date(2024, 2, 1)),
        ("text", "007", "CASE WHEN length(v) > 1 THEN v END", "007"),
        ("int", "[4]", "(v->>0)::int", 4),
        ("text", "50", "v || '% {off}' -- a comment", "50% {off}"),
    ],
)
def test_a_source_column_takes_the_type_that_its_expression_needs(db, cli, type, text, expression, expected):
    db(f"CREATE TABLE t (v {type})")
    cli.load(f"v\n{text}\n", "--map", f"v={expression}")
    assert set(db.rows()) == {(expected,)}


def test_a_filter_compares_numbers_as_numbers(db, cli):
    db("CREATE TABLE t (id int)")
    result = cli.predicted_load("id,a,b\n1,10,9\n2,9,10\n3,,1\n4,junk,1\n", "--where", "a > b", *LENIENT)
    assert result.counts == {"inserted": 1, "filtered": 2, "rejected": 1}
    assert db.rows() == [(1,)]


@pytest.mark.parametrize(
    ("greater", "less", "options"),
    [
        ("100.00", "09.50", []),
        ("10", "007", []),
        ("01/02/2024", "31/01/2024", []),
        ("01.02.24", "31.01.24", ["--date-format", "DD.MM.YY"]),
    ],
)
def test_a_leading_zero_does_not_make_a_comparison_or_an_order_one_of_text(db, cli, greater, less, options):
    db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    content = f"id,v,a,b\n1,new,{greater},{less}\n1,old,{less},{greater}\n2,old,{less},{greater}\n"
    cli.load(content, "--where", "a > b", *options)
    assert db.rows() == [(1, "new")]
    cli.load(content, "--mode", "merge", "--order-by", "a", "--again", *options)
    assert db.rows() == [(1, "new"), (2, "old")]


def test_a_filtered_row_is_not_a_reject_for_its_other_values(db, cli):
    db("CREATE TABLE t (kind text, amt numeric)")
    assert cli.predicted_load("kind,amt\nsale,5\ntotal,n/a\n", "--where", "kind <> 'total'").counts == {
        "inserted": 1,
        "filtered": 1,
    }


def test_a_filter_that_fails_on_a_row_rejects_it(db, cli):
    db("CREATE TABLE t (n int)")
    assert cli.predicted_load("n\n2\n0\n20\n", "--where", "10 / n > 1", *LENIENT).counts == {
        "inserted": 1,
        "filtered": 1,
        "rejected": 1,
    }


def test_an_expression_may_look_into_another_table(db, cli):
    db("CREATE TABLE t (id int, label text); CREATE TABLE labels (k int, label text)")
    db("INSERT INTO labels VALUES (1, 'one'), (2, 'two'), (2, 'again')")
    result = cli.predicted_load("id\n1\n2\n3\n", "--map", "label=(SELECT l.label FROM labels l WHERE k = id)", *LENIENT)
    assert (result.lines, db.rows()) == ([3], [(1, "one"), (3, None)])


def test_declared_columns_bind_by_name_or_by_position_and_are_checked(db, cli):
    db("CREATE TABLE t (id int, s text)")
    declared = ["--columns", "id int, s text, spare numeric(3, 1)", *LENIENT]
    assert cli.load("SPARE,S,Id\n1,a,1\n999,b,2\n", *declared).json["rejects"][0]["column"] == "spare"
    cli.load("3,c,1\n", "--no-header", *declared, name="other.csv")
    assert db.rows() == [(1, "a"), (3, "c")]


def test_a_source_column_with_no_partner_is_named(db, cli):
    db("CREATE TABLE t (id int, at timestamp DEFAULT now())")
    assert "extra" in cli.load("id,extra\n1,x\n").json["notes"][0]


def test_the_table_columns_that_nothing_fills_are_named(db, cli):
    db("CREATE TABLE t (id int, note text, status text DEFAULT 'new')")
    assert cli.load("id\n1\n").json["notes"] == ["Not in the input: note (NULL), status (default)."]
    result = cli.load("id,note\n1,a\n", "--mode", "update", "--match", "id", name="b.csv")
    assert result.json["notes"] == ["Not in the input, and left as stored: status."]


def test_a_renamed_column_stops_the_load(db, cli):
    db("CREATE TABLE t (id int, amount numeric)")
    assert "--map amount=amt" in cli.load("id,amt\n1,5\n").error
    cli.load("id,amt\n1,5\n", "--ignore", "amt")
    cli.load("id,amt\n2,5\n", "--map", "amount=amt")
    assert db.rows() == [(1, None), (2, 5)]


@pytest.mark.parametrize(
    ("columns", "header", "fix"),
    [
        ("qty int DEFAULT 0, n int, ok bool DEFAULT false", "extra,n,quantity", "qty=quantity"),
        ("n int, note text, price numeric(9, 2) DEFAULT -1.5", "extra,Unit Price,n", 'price="Unit Price"'),
        ("status varchar(9) DEFAULT 'new', n int", "n,order_status", "status=order_status"),
        ("n int, order_date date DEFAULT current_date", "n,order_dt", "order_date=order_dt"),
        ("id serial, qty int DEFAULT 0, n int, created_at date DEFAULT now()", "menge,n", "qty=menge"),
        ("n int, tags text[] DEFAULT '{}'", "n,labels", "tags=labels"),
        ("status text DEFAULT 'new', n int", "zustand,n", "status=zustand"),
        ("n int, status text DEFAULT 'new'", "n,extra", None),
        ("id serial, n int", "customer_id,n", None),
        ("id int GENERATED ALWAYS AS IDENTITY, n int", "ids,n", None),
        ("n int, created_at timestamptz DEFAULT now()", "n,created_by", None),
        ("n int, twice int GENERATED ALWAYS AS (2) STORED", "n,twice_over", None),
        ("qty int DEFAULT 0, n int", "n,extra", None),
        ("n int, qty int DEFAULT 0", "n,extra,other", None),
        ("n int, qty int DEFAULT 0, paid bool DEFAULT false", "n,extra", None),
    ],
)
def test_a_default_does_not_hide_a_renamed_column(db, cli, columns, header, fix):
    db(f"CREATE TABLE t ({columns})")
    result = cli.load(f"{header}\n{','.join('7' for _ in header.split(','))}\n", "--header")
    assert fix in result.error if fix else result.counts == {"inserted": 1}


def test_each_answer_about_a_column_with_a_default_works(db, cli):
    db("CREATE TABLE t (id int, qty int DEFAULT 0)")
    assert "--map qty=  " in cli.load("id,quantity\n1,7\n", "--add-columns").error
    cli.load("id,quantity\n1,7\n", "--map", "qty=quantity")
    cli.load("id,quantity\n2,7\n", "--ignore", "quantity")
    cli.load("id,quantity\n3,7\n", "--map", "qty=", "--add-columns")
    assert db.rows() == [(1, 7, None), (2, 0, None), (3, 0, 7)]


def test_names_that_resemble_each_other():
    alike = "qty:Quantity amt:amount desc:description colour:color stauts:status is_active:active created_at:created"
    alike += " qty:OrderQuantity qty:orderqty uom:unit_of_measure unit_price:unitprise cust_no:customer_number tag:tags"
    alike += " discount:discounted dept:department"
    unlike = "count:country count:discount state:status address1:address2 created_at:updated_at note:notified id:paid"
    unlike += " is_paid:is_open unit_price:unit_cost x:tax cost:customer q_1:q_10"
    for pair in f"{alike} {unlike}".split():
        for name, source in permutations(pair.split(":")):
            assert bool(by_name([Column(name, None, default="0")], [source])) == (pair in alike.split()), pair


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("1,a\n2,b\n", [], "--no-header          read the first line as data"),
        ("id,id,n\n1,2,a\n", [], "the header names id 2 times"),
        ("id,N!,N?\n1,a,b\n", ["--map", "id=id"], None),
        ("n\na\n", [], "lacks id, which"),
        ("id,n\n1,a\n", ["--map", "nn=n"], "has no column nn, which is named in the mapping"),
        ("id,n\n1,a\n", ["--map", "n=upper(m)"], "The source's columns are: id, n."),
        ("id,n\n1,a\n", ["--map", "id=max(id)"], "so it cannot use an aggregate function"),
        ("id,n\n1,a\n", ["--map", "id=row_number() over ()"], "one row at a time, so it cannot use a window function"),
        ("id,n\n1,a\n", ["--columns", "id int, m text"], "the declared column m is not among the file's"),
    ],
)
def test_columns_that_do_not_fit_get_a_message(db, cli, content, options, message):
    db("CREATE TABLE t (id int NOT NULL, n text)")
    assert (message or "could be n") in cli.load(content, *options).error


def test_defaults_identity_and_generated_columns(postgres, cli):
    postgres("""CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,
                twice int GENERATED ALWAYS AS (n * 2) STORED CHECK (twice < 100), tag text DEFAULT 'x')""")
    cli.load("5\n6\n", "--no-header", "--columns", "n")
    assert cli.predicted_load("id,n,twice\n1,7,0\n9,8,0\n2,50,0\n", "--mode", "merge", *LENIENT).lines == [4]
    assert postgres.rows() == [(1, 7, 14, "x"), (2, 6, 12, "x"), (9, 8, 16, "x")]


def test_a_file_with_no_header_may_leave_out_the_serial_column(db, cli):
    db("CREATE TABLE t (id serial, a text, b int)")
    cli.load("x,5\n", "--no-header")
    assert db.rows() == [(1, "x", 5)]


def test_any_type_of_column(db, cli):
    db("CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b text)")
    db("CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0)")
    good = {
        "positive": "1", "mood": "ok", "pair": "(1,x)", "int[]": "{1,2}", "jsonb": '{"a": 1}', "bytea": "\\x00ff",
        "interval": "1 day", "inet": "10.0.0.0/8", "tsquery": "'a' & 'b'", "bit(3)": "101", "time": "10:00:00",
        "uuid": "123e4567-e89b-12d3-a456-426614174000", "daterange": "[2024-01-01,2024-02-01)",
    }  # fmt: skip
    db(f"CREATE TABLE t ({', '.join(f'c{number} {type}' for number, type in enumerate(good))})")
    rows = [["\\x( ((" if at == bad else text for at, text in enumerate(good.values())] for bad in range(-1, len(good))]
    rows.append(["", *rows[0][1:]])
    result = cli.load("".join("\t".join(row) + "\n" for row in rows), "--no-header", "--delimiter", "tab", *LENIENT)
    assert result.code == 0, result.err
    assert [reject["column"] for reject in result.json["rejects"]][:-1] == [f"c{n}" for n in range(len(good))]
    assert result.counts == {"inserted": 1, "rejected": len(good) + 1}
    assert db(f"SELECT {', '.join(f'c{n}::text' for n in range(len(good)))} FROM t") == [tuple(good.values())]


def test_the_time_zone_applies_only_where_there_is_no_offset(db, cli):
    db("CREATE TABLE t (id int, at timestamptz)")
    cli.load("id,at\n1,2024-07-01 12:00:00\n2,2024-07-01T12:00:00Z\n", "--time-zone", "Europe/Berlin")
    assert [at.hour for _, at in db.rows()] == [10, 12]
    assert "knows no time zone UTC+2" in cli.load("id\n1\n", "--time-zone", "UTC+2").misuse


def test_a_view_and_a_table_with_row_security(postgres, cli):
    postgres("CREATE TABLE t (id int); CREATE VIEW small AS SELECT * FROM t WHERE id < 9 WITH CHECK OPTION")
    assert cli.load("id\n1\n10\n", *LENIENT, table="small").lines == [3]
    with postgres.role() as (role, url):
        postgres(f"""GRANT ALL ON ALL TABLES IN SCHEMA {postgres.schema} TO {role};
                     ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON t USING (id % 2 = 0)""")
        assert cli.load("id\n2\n3\n", *LENIENT, "--db", url).lines == [3]
    assert postgres.rows() == [(1,), (2,)]


def test_the_file_name_as_a_column(db, cli, tmp_path):
    db("CREATE TABLE t (id int, origin text)")
    cli.load("id\n1\n", "--file-column", "origin")
    assert db.rows() == [(1, str(tmp_path / "in.csv"))]
