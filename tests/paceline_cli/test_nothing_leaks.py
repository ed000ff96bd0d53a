"""Only the kind of a failure, and parameters without their secrets, leave the machine."""

import json

import pytest

from histories import START, load, rows
from paceline_collectors.results import privacy, store
from paceline_collectors.results.format import Case, Machine, Run
from repos import FAKE_BENCH

BENCH = """
from paceline import Step, skip
SECRET = "MADE" + "UP"
@workload
def raises(): raise ValueError(SECRET)
@workload
def skips(): skip(SECRET)
@workload
def waits(): skip("no streaming yet")
@workload
def wrong():
    def check(_): assert False, SECRET
    return Step(lambda: spend(1), check)
@workload(params={"url": f"https://me:{SECRET}@models.invalid/m", "api_key": SECRET * 2})
def fetches(url, api_key): return lambda: spend(1)
"""


def test_failures_and_parameters_are_stored_without_their_text(repo):
    repo.commit({"bench.py": FAKE_BENCH + BENCH, "cost.py": "SECONDS = 1"})
    assert "ValueError: MADEUP" in repo.paceline("run", "--quick", code=3).stdout
    comment = repo.paceline("compare", "HEAD", "HEAD", "--markdown", code=3).stdout
    stored = "".join(path.read_text() for path in store.paths(repo.path / "results"))
    assert "MADEUP" not in stored + comment
    assert {"ValueError", "left out: no streaming yet"} < {case.reason for case in repo.cases()}


@pytest.mark.parametrize(
    "text",
    [
        "{'token': 'MADEUP12'}",
        "https://h.invalid/m?sv=1&sig=MADEUP12",
        "curl -H 'Authorization: Bearer MADEUP12'",
        "serve --api-key MADEUP12",
        "hf_" + "MADEUP12" * 3,
        "Cfg(path='/home/MADEUP12/m.onnx')",
    ],
)
def test_a_secret_is_taken_out_of_a_parameter(text):
    assert "MADEUP" not in privacy.without_secrets(text)


@pytest.mark.parametrize("name", ["tokenizer", "max_tokens", "eos_token", "signal", "key"])
def test_ordinary_parameters_stay(name):
    text = f"{name}=<|endoftext|>"
    assert privacy.without_secrets(text, name) == text


def test_an_older_result_is_published_and_shown_without_its_text_and_counts_once(repo, remote):
    cases = [Case("a", samples=[[1]]), Case("b", status="failed", reason="build failed: MADEUP")]
    run = Run(format=1, commit=repo.commit(), date=START, machine=Machine(), cases=cases)
    name, data = store.encode(run)
    repo.write({f"results/{name}": data.decode()})
    repo.git("push", "-q", "origin", "main")
    repo.paceline("publish")
    assert "Nothing new" in repo.paceline("publish").stderr
    assert "MADEUP" not in remote.everything()
    assert "build failed" in remote.everything()
    assert (repo.path / "results" / name).read_bytes() == data


def test_what_was_never_pushed_keeps_its_subjects_and_tags(repo, remote):
    made = [repo.commit(message="public")]
    repo.git("push", "-q", "origin", "main")
    made.append(repo.commit(message="EMBARGO"))
    repo.git("tag", "EMBARGO", made[0])
    load(repo, rows([1, 1], commits=made))
    repo.paceline("publish")
    assert "EMBARGO" not in remote.everything()
    assert '"public"' in remote.everything()


@pytest.mark.parametrize(("config", "has_site"), [("", False), ("public = true", True)])
def test_a_private_repository_has_no_site_unless_it_asks(repo, remote, github, config, has_site):
    github.runtime["private"] = True
    load(repo, rows([1], commits=[repo.commit({"paceline.toml": config})]))
    repo.git("push", "-q", "origin", "main")
    repo.paceline("publish", **github.env)
    assert ("gh-pages" in remote.git("branch"), len(remote.files("paceline-results"))) == (
        has_site,
        1,
    )


def test_the_projects_own_files_are_left_alone(repo, remote):
    own = {"site/index.html": "docs", "results/pilot/eval.json": json.dumps({"accuracy": 1})}
    load(repo, rows([1], commits=[repo.commit()]))
    repo.git("push", "-q", "origin", "main")
    repo.paceline("report")
    repo.write(own)
    for command in ("report", "check", "publish"):
        repo.paceline(command)
    assert {name: (repo.path / name).read_text() for name in own} == own
    assert (repo.path / "paceline-site/index.html").exists()
    assert "pilot" not in remote.everything()
