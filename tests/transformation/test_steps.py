"""Each native step's meaning, on rows."""

import pytest

from tests.support.graphs import chain, hop, saved, step, transformation

PEOPLE = step(
    "People",
    "fixed_rows",
    columns={"name": None, "city": None, "age": "bigint"},
    rows=[["Ann", "Oslo", 30], ["bob", "Rome", None], ["Cy", "Oslo", 9], [None, None, 41]],
)
CITIES = step(
    "Cities",
    "fixed_rows",
    columns=["city", "name"],
    rows=[["Oslo", "old"], ["Oslo", "new"], [None, "void"], ["Bern", "b"]],
)


@pytest.fixture
def after(cli):
    """The rows after a step that follows People, or only one column of them."""

    def rows(type, only=None, source=PEOPLE, **settings):
        steps, hops = [source, step("S", type, **settings)], [f"{source['name']} -> S"]
        if settings.get("step"):
            steps, hops = [CITIES, *steps], [*hops, "Cities -> S"]
        names, *found = cli.previewed(saved("t.yaml", transformation(*steps, hops=hops)), "S")
        return [row[names.split().index(only)] for row in found] if only else [names, *found]

    return rows


def test_filter_and_switch_send_each_row_one_way(cli):
    ends = [step(name, "append") for name in "ABC"]
    for routing, outlets, expected in [
        (step("S", "filter", condition="age > 10"), ["true", "false", None], [2, 2, 2]),
        (
            step("S", "switch", cases={"young": "age < 35", "nordic": "city = 'Oslo' OR age > 40"}),
            ["young", "nordic", "otherwise"],
            [2, 1, 1],
        ),
    ]:
        hops = ["People -> S", *(hop("S", name, when) for name, when in zip("ABC", outlets, strict=True))]
        steps = {
            each["name"]: each for each in cli.graph(transformation(PEOPLE, routing, *ends, hops=hops)).json["steps"]
        }
        assert (steps["S"]["rows_in"], steps["S"]["rows_out"], list(steps["S"]["sent"].values())) == (4, 4, expected)
        assert [steps[name]["rows_in"] for name in "ABC"] == expected


def test_select(after):
    settings = {
        "keep": ["age", {"column": "NAME", "name": "who"}, "city"],
        "drop": "city",
        "convert": [{"column": "age", "name": "years", "type": "numeric(5,1)"}],
    }
    assert after("select", **settings)[:3] == ["years who", ("30.0", "Ann"), (None, "bob")]


def test_dates_are_converted_by_their_format(after):
    source = step("In", "fixed_rows", columns=["d"], rows=[["3/4/2024"], [None]])
    assert after("select", "d", source, convert=[{"column": "d", "type": "date", "date_format": "DD/MM/YYYY"}]) == [
        "2024-04-03",
        None,
    ]


def test_compute_builds_on_its_own_columns_and_can_use_windows(after):
    columns = [
        {"name": "age", "expression": "age * 2"},
        {"name": "next", "expression": "age + 1"},
        {"name": "last", "expression": "lag(name) OVER (ORDER BY __row)"},
    ]
    assert after("compute", columns=columns, drop=["city"])[:3] == [
        "name age next last",
        ("Ann", "60", "61", None),
        ("bob", None, None, "Ann"),
    ]


def test_a_random_value_is_the_same_on_every_hop(cli):
    steps = (
        PEOPLE,
        step("R", "compute", columns=[{"name": "r", "expression": "random()"}]),
        step("Copy", "append"),
        step("Both", "unique"),
    )
    job = transformation(*steps, hops=[*chain("People", "R", "Copy", "Both"), "R -> Both"])
    assert len(cli.previewed(saved("t.yaml", job), "Both")) == 1 + 4


def test_map_values_number_range_and_fill_nulls(after):
    assert after("map_values", "city", column="city", values={"Oslo": "OSL"}) == ["OSL", "Rome", "OSL", None]
    assert after("map_values", "c", column="city", values={"Oslo": "OSL"}, into="c", if_null="?") == [
        "OSL",
        None,
        "OSL",
        "?",
    ]
    ranges = [{"below": 30, "value": "young"}, {"at_least": 30, "below": 41, "value": "grown"}]
    assert after("number_range", "r", column="age", into="r", ranges=ranges, otherwise="-") == [
        "grown",
        "-",
        "young",
        "-",
    ]
    assert after("fill_nulls", columns={"age": 0}, types={"text": "?"})[2:] == [
        ("bob", "Rome", "0"),
        ("Cy", "Oslo", "9"),
        ("?", "?", "41"),
    ]


def test_text_steps(after):
    settings = {"replace": {"n": "m"}, "cut": "1:2", "case": "upper", "pad": "left", "pad_to": 3, "pad_with": "."}
    assert after("strings", "name", columns="name", **settings) == [".AM", ".BO", ".CY", None]
    assert after("concatenate", "c", columns=["name", "age"], into="c", separator="-") == [
        "Ann-30",
        "bob",
        "Cy-9",
        "41",
    ]
    source = step("In", "fixed_rows", columns=["v"], rows=[["a,,c,d"], [None]])
    assert after("split", None, source, column="v", into=["x", "y", "z"])[1:] == [
        ("a,,c,d", "a", None, "c,d"),
        (None,) * 4,
    ]
    assert after("split", "p", source, column="v", into_rows="p") == ["a", None, "c", "d", None]


def test_sort_sequence_and_unique(after):
    assert after("sort", "name", by=["name"]) == ["Ann", "Cy", "bob", None]
    assert after("sort", "name", by=[{"column": "name", "ignore_case": True, "descending": True}], nulls="least") == [
        "Cy",
        "bob",
        "Ann",
        None,
    ]
    assert after("sort", "name", by=["city"]) == ["Ann", "Cy", "bob", None]
    assert after("sequence", "n", column="n", start=10, increment=-2) == ["10", "8", "6", "4"]
    assert after("unique", "n", columns="city", count_column="n") == ["2", "1", "1"]
    assert after("unique", "name", columns="city", adjacent=True) == ["Ann", "bob", "Cy", None]


def test_group(after):
    aggregates = [
        {"name": function.replace(" ", "_"), "function": function, "column": "age"}
        for function in ("sum", "count", "count rows", "last", "join")
    ]
    assert after("group", by="city", aggregates=aggregates)[1:] == [
        ("Oslo", "39", "2", "2", "9", "30, 9"),
        ("Rome", None, "0", "1", None, None),
        (None, "41", "1", "1", "41", "41"),
    ]
    assert after("group", "s", keep_rows=True, aggregates=[{"name": "s", "column": "age", "running": True}]) == [
        "30",
        "30",
        "39",
        "80",
    ]


def test_lookup_in_a_step(after, cli):
    lookup = {"step": "Cities", "keys": ["city"], "take": [{"column": "name", "default": "?"}]}
    assert after("lookup", "name_1", **lookup, if_several="first") == ["old", "?", "old", "?"]
    assert after("lookup", "name_1", **lookup, if_several="last", nulls_match=True, if_none="drop") == [
        "new",
        "new",
        "void",
    ]
    job = transformation(PEOPLE, CITIES, step("S", "lookup", **lookup), hops=["People -> S", "Cities -> S"])
    assert cli.graph(job).error.startswith("S: The row from People, line 1 has several matches that differ.")


def test_lookup_in_a_table(after, db):
    db(
        "CREATE TABLE bands (low int, high numeric, band text); INSERT INTO bands VALUES (0, 17.5, 'child'), "
        "(18, 40, 'adult')"
    )
    keys = [{"column": "age", "other": "low", "test": "<="}, {"column": "age", "other": "high", "test": ">="}]
    assert after("lookup", "band", table="bands", keys=keys, take=["band"]) == ["adult", None, "child", None]


def test_join(after):
    assert after("join", "name_1", step="Cities", keys=["city"]) == ["old", "new", "old", "new"]
    assert after("join", "name_1", step="Cities", keys=["city"], kind="full") == [
        "old",
        "new",
        None,
        "old",
        "new",
        None,
        "void",
        "b",
    ]
    assert after("join", "name_1", step="Cities", condition="age = 9 AND city_1 = 'Bern'") == ["b"]


def test_hops_are_appended_in_order_and_by_name(cli):
    one, other = (
        step("A", "fixed_rows", columns=["x", "y"], rows=[[1, 2]]),
        step("B", "fixed_rows", columns=["Y", "x"], rows=[[3, 4]]),
    )
    job = transformation(one, other, step("S", "append"), hops=["B -> S", "A -> S"])
    assert cli.previewed(saved("t.yaml", job), "S") == ["Y x", ("3", "4"), ("2", "1")]
    assert "differ in: z, y" in cli.graph(
        job | {"steps": [one | {"columns": ["x", "z"]}, other, step("S", "append")]}
    ).error.replace("Y", "y")


def test_sql_reads_its_hops(after):
    assert after(
        "sql", query='SELECT upper(name) AS n FROM "People" WHERE age < (SELECT max(age) FROM input) ORDER BY age;'
    ) == ["n", ("CY",), ("ANN",)]


def test_values(cli):
    columns = [{"name": "n", "value": "${N}", "type": "bigint"}, {"name": "day", "system": "today"}]
    job = transformation(
        step("V", "values", columns=columns),
        step("S", "compute", columns=[{"name": "day", "expression": "year(day) > 2000"}]),
    )
    assert cli.previewed(saved("t.yaml", job), "S", "-p", "N=7") == ["n day", ("7", "true")]


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('job.yaml')",
        "FROM 'job.yaml'",
        "FROM glob('*')",
        "FROM read_csv('http://127.0.0.1:9/a.csv')",
        "SELECT 1); COPY (SELECT 1) TO 'out.csv'; (SELECT 1",
        "SET enable_external_access = true",
        "SELECT E'\\''); COPY (SELECT 1) TO 'out.csv'; --'",
    ],
)
def test_an_expression_cannot_reach_files_or_the_network(cli, tmp_path, query):
    assert cli.graph(transformation(step("S", "sql", query=query))).code != 0
    assert not (tmp_path / "out.csv").exists()


def test_a_long_chain_of_steps_runs(cli):
    adds = [step(f"S{number}", "compute", columns=[{"name": "age", "expression": "age + 1"}]) for number in range(120)]
    assert cli.previewed(saved("t.yaml", transformation(PEOPLE, *adds)), "S119")[1] == ("Ann", "Oslo", "150")


@pytest.mark.parametrize(
    ("steps", "hops", "message"),
    [
        ([step("S", "sort", by=["agee"])], None, "S: The input has no column agee. Did you mean age?"),
        ([step("S", "filter", condition="agee > 1")], None, 'S: Referenced column "agee" not found'),
        ([step("S", "append"), step("T", "append")], [*chain("People", "S", "T", "S")], "Its rows come back to it."),
        (
            [step("S", "append")],
            [hop("People", "S", "true")],
            "People: The hop to S takes its true rows, and it has none.",
        ),
        ([step("S", "join", step="Other")], None, "S: No hop comes to it from Other."),
    ],
)
def test_a_mistake_names_its_step(cli, steps, hops, message):
    assert message in cli.graph(transformation(PEOPLE, *steps, hops=hops)).misuse
