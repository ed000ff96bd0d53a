"""`paceline list`"""

from paceline.collectors import backends, plan, slots
from paceline.collectors.project import BUILT_INS, Project
from paceline.reporter.terminal import console, plain, table
from paceline.workspace import DEFAULT_FILE, find_workspace


def main(quick: bool) -> int:
    workspace, out = find_workspace(), console()
    failed = False
    if workspace.repository and (workspace.sources() or workspace.config.commands):
        project = workspace.project(quick=quick)
        with slots.prepared(project, project.working_tree()) as build:
            jobs = plan.discover(build)
            probes = plan.probe(build, backends.targets())
        cases = table("series", "unit", "")
        for job in jobs:
            cases.add_row(plain(job.series), plain(job.case.unit), plain(job.case.reason, "red"))
        out.print(cases, "")
        failed = any(job.is_stand_in for job in jobs)
    else:
        bare = Project(workspace.root, workspace.root)
        probes = plan.probe(slots.Build(bare, workspace.root, None), backends.targets())
        out.print(f"No workloads here: write {DEFAULT_FILE}, or name a built-in.")
    out.print(f"Built-in workloads: {', '.join(BUILT_INS)}\n")
    devices = table("device", "runtime", "works", "")
    for (runtime, device), probe in probes.items():
        works = plain("yes", "green") if "name" in probe else plain("no", "yellow")
        devices.add_row(device, runtime, works, plain(probe.get("name") or probe["problem"]))
    out.print(devices)
    return 3 if failed else 0
