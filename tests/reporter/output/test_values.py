"""Values and names survive every output."""

import json
import re

from histories import AWKWARD_NAMES, load, rows


def site_text(repo):
    repo.paceline("report")
    pages = [path for path in (repo.path / "site").rglob("*.*") if "assets" not in path.parts]
    return "".join(path.read_text() for path in pages)


def test_units_of_one_kind_join_and_others_do_not(folder):
    load(folder, rows([1.01]), rows([None, 990], unit="us"), rows([None, 5], unit="MB"))
    assert [(row["value"], row["unit"]) for row in folder.export()] == [
        ("0.00101", "s"),
        ("5000000.0", "B"),
        ("0.00099", "s"),
    ]
    assert folder.json("check")["changes"] == []


def test_halving_is_bad_for_a_rate_and_good_for_a_time(folder):
    values = [10] * 6 + [5] * 4
    load(folder, rows(values, "rate", "tok/s"), rows(values, "time", "ms"))
    changes = folder.json("check", code=1)["changes"]
    assert {c["series"]: c["kind"] for c in changes} == {
        "rate": "regression",
        "time": "improvement",
    }


def test_zeros_and_negative_values_have_defined_results(folder):
    tables = {"flat": [0] * 10, "up": [0] * 6 + [5] * 4, "below": [-5] * 6 + [-9] * 4}
    load(folder, *(rows(values, name, "errors", better="lower") for name, values in tables.items()))
    done = folder.paceline("check", "--json", code=1)
    changes = json.loads(done.stdout)["changes"]
    assert [(c["series"], c["kind"], c["before"], c["after"]) for c in changes] == [
        ("up", "regression", 0, 5),
        ("below", "improvement", -5, -9),
    ]
    text = done.stdout + folder.paceline("check", code=1).stdout + site_text(folder)
    assert not re.findall(r"(?i)\b(nan|inf|infinity)\b", text)


def test_invalid_values_are_kept_with_the_reason_outside_the_statistics(folder):
    load(folder, rows([1, "NaN", 1, "Infinity", "null", "", "1e999", 1]))
    assert folder.values() == [0.001] * 3
    reasons = [case.reason for case in folder.cases() if case.status == "failed"]
    assert len(reasons) == 5
    assert all(reason.startswith("invalid") for reason in reasons)
    assert folder.json("check")["changes"] == []


def test_bytes_read_the_same_everywhere(folder):
    load(folder, rows([4_000_000] * 6 + [5_000_000] * 4, unit="bytes"))
    assert "4.00 MB → 5.00 MB" in folder.paceline("check", code=1).stdout
    assert "4.00 MB → 5.00 MB" in site_text(folder)


def test_awkward_names_stay_text(folder):
    load(folder, *(rows([1] * 6 + [2] * 4, name, machine=name) for name in AWKWARD_NAMES[-8:]))
    shown = folder.paceline("check", code=1).stdout
    assert [name for name in AWKWARD_NAMES[-8:] if name not in shown] == []
    assert {"'=1+1", "'@name", "x,y=z"} <= {row["series"] for row in folder.export()}
    assert "<script>alert" not in site_text(folder)
    assert len(list(folder.path.glob("site/series/*.html"))) == 8


def test_a_file_imports_once_and_a_second_run_joins_the_point(folder):
    for _ in range(2):
        load(folder, rows([10]))
    assert len(folder.runs()) == 1
    load(folder, rows([20]))
    assert (len(folder.runs()), folder.values()) == (2, [0.015])
