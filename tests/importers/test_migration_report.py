from tests.support.pdi import grid, kjb, ktr


def test_a_folder_ends_with_the_causes_that_free_the_most_jobs(cli):
    for name, types in {"fine": ["Dummy"], "a": ["MongoDbInput"], "b": ["MongoDbInput", "SapInput"]}.items():
        ktr(grid("x"), *({"name": type, "type": type} for type in types), file=f"p/{name}.ktr")
    for number, name in enumerate(["fine", "a", "a", "b", "gone"]):
        kjb(
            {"name": "T", "type": "TRANS", "filename": f"${{Internal.Entry.Current.Directory}}/{name}.ktr"},
            file=f"p/{number}.kjb",
        )
    result = cli("convert", "p", "--json")
    report = result.json["report"]
    assert (report["jobs_whole"], report["jobs"], report["transformations_runnable"]) == (1, 5, 1)
    assert [(each["cause"][:38], each["files"], each["frees"]) for each in report["obstacles"]] == [
        ("It is a step of the type MongoDbInput,", 2, 2),
        ("It is a step of the type SapInput, whi", 1, 1),
        ("It calls a file that is not among thes", 0, 1),
    ]
    assert "Jobs that run with all that they call: 1 of 5" in result.err


def test_a_folders_yaml_goes_to_a_pipe_but_not_to_a_terminal(cli, monkeypatch):
    file = ktr(grid("x"), file="p/a.ktr")
    assert "kind: transformation" in cli("convert", "p").out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    result = cli("convert", "p")
    assert (result.out, "add --out DIR" in result.err) == ("", True)
    assert "kind: transformation" in cli("convert", file).out
