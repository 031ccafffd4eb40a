import pytest
from playwright.sync_api import expect

from loadstone.database.catalog import LINEAGE_COLUMNS
from tests.support.console import choose, field, fill, follow, press, see
from tests.support.loadstone import write

CSV = "ID;Full Name;Seen\n1;ada;2\n2;bo;1\n2;older;0\nx;bad;1\n"


def open_wizard(page):
    press(page, "New")
    page.get_by_role("menuitem", name="Load, with the wizard").click()


def upload(page, content, is_in_use=False):
    page.get_by_text("Uploaded file").click()
    page.get_by_label("Data file to upload").set_input_files(write("people.csv", content))
    if is_in_use:
        press(page, "Replace it now")
    see(page, "read as CSV")


def pick_table(page, target):
    choose(page, "Connection", "warehouse")
    choose(page, "Schema", target.db.schema)


@pytest.mark.parametrize(
    ("mode", "result", "rows"),
    [
        (
            "Insert",
            "3 inserted, 1 rejected",
            [(1, "ADA", 2), (1, "old", 1), (2, "BO", 1), (2, "OLDER", 0), (9, "kept", 1)],
        ),
        ("Replace", "3 inserted, 1 rejected", [(1, "ADA", 2), (2, "BO", 1), (2, "OLDER", 0)]),
        ("Update", "1 updated, 1 superseded, 1 unmatched, 1 rejected", [(1, "ADA", 2), (9, "kept", 1)]),
        ("Merge", "1 inserted, 1 updated, 1 superseded, 1 rejected", [(1, "ADA", 2), (2, "BO", 1), (9, "kept", 1)]),
    ],
)
def test_from_s3_in_each_mode(page, target, bucket, mode, result, rows):
    target.make("id int, name text, seen int")
    target.db("INSERT INTO t VALUES (1, 'old', 1), (9, 'kept', 1)")
    open_wizard(page)
    fill(
        page,
        Job_name=f"{mode} people",
        S3_location=bucket.put("people.csv", CSV.encode()),
        Access_key="key",
        Secret_key="secret",
    )
    press(page, "Connect")
    expect(page.get_by_role("table", name="First rows")).to_contain_text("older")
    press(page, "Next")

    expect(field(page, "Name of column 2")).to_have_value("Full Name")
    expect(field(page, "Type of Seen")).to_have_value("bigint")
    press(page, "Next")

    fill(page, Host="localhost", Port=target.address["port"], User=target.address["user"], Password=target.password)
    press(page, "Connect")
    choose(page, "Database", target.address["database"])
    choose(page, "Schema", target.db.schema)
    choose(page, "Table", "t")
    page.get_by_role("radio", name=mode).check()
    if mode in ("Update", "Merge"):
        choose(page, "Match columns", "id")
        choose(page, "Order columns", "seen")
        choose(page, "File order", "By number: 9 before 10")
    page.get_by_text("Percent of each file").click()
    fill(page, Error_limit=25)
    press(page, "Next")

    expect(field(page, "Expression for id")).to_have_value('"ID"')
    fill(page, Expression_for_name="upper(nome)")
    see(page, 'column "nome" does not exist')
    fill(page, Expression_for_name="upper(full_name)")
    see(page, "ADA")
    press(page, "Next")

    press(page, "Start Now")
    expect(page.get_by_role("heading", name=f"{mode} people")).to_be_visible()
    see(page, result)
    assert target.db.rows() == rows


def test_a_dry_run_then_submit_and_the_same_job_again(page, target, ann):
    target.make("id int PRIMARY KEY, full_name text, seen int")
    target.db("INSERT INTO t VALUES (1, 'before', 2)")
    for is_again in (False, True):
        open_wizard(page)
        upload(page, CSV, is_again)
        press(page, "Next")
        press(page, "Next")
        pick_table(page, target)
        choose(page, "Table", "t")
        page.get_by_role("radio", name="Merge").check()
        fill(page, Error_limit=1 + is_again)
        page.get_by_role("button", name="Review and Start").click()
        if is_again:
            see(page, "has this source and target, so it will be updated")
        else:
            press(page, "Dry Run")
            expect(page.get_by_label("Counts")).to_have_text("4 read=1 inserted+1 updated+1 superseded+1 rejected")
            expect(page.get_by_role("table", name="Sample changes")).to_contain_text("beforeada")
            expect(page.get_by_role("table", name="Rejects")).to_contain_text("x;bad;1")
        press(page, "Submit")
        see(page, "No runs yet")
        see(page, "Submitted")
        follow(page, "Jobs")
    assert [job["version"] for job in ann.get("/jobs")["jobs"]] == [2]
    assert target.db.rows() == [(1, "before", 2)]


def test_a_rounded_value_is_reported_or_rejected(page, target):
    target.make("price numeric(5,2)")
    open_wizard(page)
    upload(page, "price\n1.5\n1.2345\n")
    press(page, "Next")
    press(page, "Next")
    pick_table(page, target)
    choose(page, "Table", "t")
    page.get_by_role("button", name="Review and Start").click()
    press(page, "Dry Run")
    see(page, 'line 3: "1.2345" became "1.23"')
    press(page, "Back")
    press(page, "Back")
    page.get_by_label("Reject a value that its column would round or cut").check()
    page.get_by_role("button", name="Review and Start").click()
    press(page, "Start Now")
    see(page, "would be rounded by the type numeric(5,2)")


def test_going_back_and_reloading_lose_nothing_and_a_job_reopens(page, target, ann):
    open_wizard(page)
    fill(page, Job_name="Fresh")
    upload(page, "code,day,extra\n12,03/04/2024,x\n")
    see(page, "is ambiguous")
    press(page, "Advanced File Options")
    fill(page, Date_format="DD/MM/YYYY")
    expect(page.get_by_text("is ambiguous")).to_have_count(0)
    press(page, "Next")
    fill(page, Type_of_code="text", Name_of_column_2="shipped")
    press(page, "Next")
    fill(page, Host="half.typed")
    press(page, "Back")
    press(page, "Next")
    expect(field(page, "Host")).to_have_value("half.typed")
    pick_table(page, target)
    page.get_by_label("Create the table if it is missing").check()
    fill(page, New_table="t")
    press(page, "Next")
    fill(page, Expression_for_extra="")
    press(page, "Next")
    page.reload()
    see(page, "extra is not loaded")
    press(page, "Start Now")
    see(page, "1 inserted")
    assert target.db.types() == {"code": "text", "shipped": "date"} | dict.fromkeys(LINEAGE_COLUMNS, "bigint")
    assert target.db.value("SELECT shipped::text FROM t") == "2024-04-03"

    before = ann.get("/jobs/Fresh/document")
    follow(page, "Edit")
    expect(field(page, "Job name")).to_have_value("Fresh")
    press(page, "Next")
    expect(field(page, "Name of column 2")).to_have_value("shipped")
    press(page, "Next")
    fill(page, Error_limit=7)
    page.get_by_role("button", name="Review and Start").click()
    press(page, "Submit")
    see(page, "Run history")
    assert ann.get("/jobs/Fresh/document") == before | {"error_limit": "7"}


def test_300_columns(page, target):
    names = [f"c{number}" for number in range(300)]
    target.make(", ".join(f"{name} int" for name in names))
    open_wizard(page)
    upload(page, ",".join(names) + "\n" + ",".join(map(str, range(300))))
    press(page, "Next")
    see(page, "300 input columns")
    press(page, "Next")
    pick_table(page, target)
    choose(page, "Table", "t")
    press(page, "Next")
    fill(page, Find_a_column="c299")
    expect(page.get_by_role("table", name="Mapping").get_by_role("row")).to_have_count(2)
    fill(page, Expression_for_c299="c299 * 1000")
    see(page, "299000")
    press(page, "Next")
    press(page, "Start Now")
    see(page, "1 inserted")
    assert target.db.rows() == [(*range(299), 299_000)]


def test_an_uploaded_gpload_file_shows_its_errors_by_line_and_ends_at_the_review(page, service, target, ann, tmp_path):
    target.make("id int, name text")
    service.admin.post("/folders", path=str(tmp_path), user=ann.name)
    address = target.address
    text = f"""VERSION: 1.0.0.1
HOST: localhost
PORT: {address["port"]}
USER: {address["user"]}
PASSWORD: {target.password}
DATABASE: {{{{db}}}}
GPLOAD:
  INPUT:
    - SOURCE: {{FILE: [{tmp_path}/{write("in.txt", "1|ada")}]}}
    - DELIMETER: '|'
  OUTPUT:
    - TABLE: {target.table}
"""
    press(page, "New")
    page.get_by_role("menuitem", name="From a YAML file").click()
    page.get_by_label("Job file to upload").set_input_files(write("load.yml", text))
    fill(page, Value_of_db=address["database"])
    press(page, "Review")
    expect(page.get_by_role("alert")).to_contain_text("load.yml, line 10: DELIMETER is not a key")
    expect(page.get_by_role("alert")).to_contain_text(f"10 │ {text.splitlines()[9]}")
    fill(page, YAML=text.replace("DELIMETER", "DELIMITER"))
    press(page, "Review")
    see(page, f"is in your connection {address['user']}@localhost")
    see(page, f"gpcc_{ann.name}_")
    assert target.password not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    press(page, "Start Now")
    see(page, "1 inserted")
    page.get_by_role("tab", name="YAML and changes").click()
    with page.expect_download() as download:
        follow(page, "Download")
    assert "delimiter: '|'" in download.value.path().read_text()


def test_part_of_a_table_is_replaced_then_it_is_made_to_match_a_snapshot(page, service, target, ann):
    target.make("id int PRIMARY KEY, day int, qty int")
    target.db("INSERT INTO t VALUES (1, 1, 5), (2, 2, 5), (3, 2, 5)")
    source = ann.upload("a.csv", b"id,day,qty\n2,2,7\n4,2,-1\n")
    job = ann.post("/jobs", document=target.job(source, name="stock", error_limit=1))

    def run_with(mode, change):
        page.goto(f"{service.url}/jobs/{job['id']}/edit?step=3")
        page.get_by_role("radio", name=mode).check()
        change()
        page.get_by_role("button", name="Review and Start").click()
        press(page, "Start Now")
        see(page, "Run history")
        page.goto(f"{service.url}/runs/{ann.ended(ann.get('/jobs/stock')['latest_run'])['id']}")

    def replace_a_day():
        choose(page, "Replace by columns", "day")
        press(page, "Next")
        press(page, "Add a row check")
        fill(page, Row_check_1="qty >= 0")

    def delete_missing():
        page.get_by_label("Delete missing rows").check()
        fill(page, Most_rows_to_remove=1)

    run_with("Replace", replace_a_day)
    expect(page.get_by_label("Counts")).to_have_text("2 read=1 inserted+1 rejected2 stored rows removed")
    ann.upload("a.csv", b"id,day,qty\n2,2,8\n")
    run_with("Merge", delete_missing)
    expect(page.get_by_label("Counts")).to_have_text("1 read=1 updated1 stored row removed")
    assert target.db.rows() == [(2, 2, 8)]


def test_a_history_table_is_made(page, service, target, ann):
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id,name\n1,ada\n")))
    page.goto(f"{service.url}/jobs/{job['id']}/edit?step=3")
    page.get_by_label("Create the table if it is missing").check()
    page.get_by_role("radio", name="History").check()
    choose(page, "Match columns", "id")
    fill(page, Valid_from="since", As_of="2024-05-01")
    press(page, "Next")
    expect(page.get_by_role("row").filter(has_text="Set by the history mode")).to_contain_text(["since", "valid_to"])
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Review and Start").click()
    press(page, "Start Now")
    see(page, "1 inserted")
    assert target.db("SELECT name, since::date::text, valid_to FROM t") == [("ada", "2024-05-01", None)]
