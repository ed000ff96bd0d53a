"""`paceline list`"""

from paceline.workspace import DEFAULT_FILE, Choice, find_workspace
from paceline_collectors import backends
from paceline_collectors.builds import slots
from paceline_collectors.errors import ExitCode
from paceline_collectors.measure import discovery
from paceline_collectors.project import BUILT_INS
from paceline_reporter.output.terminal import console, plain, table


def main(quick: bool) -> ExitCode:
    workspace, out = find_workspace(), console()
    failed = False
    if workspace.repository and (workspace.sources() or workspace.config.commands):
        project = workspace.project(Choice(quick=quick))
        with slots.prepared(project, project.working_tree()) as snapshot:
            jobs = discovery.discover(snapshot)
            probes = discovery.probe(snapshot, backends.targets())
        cases = table("series", "unit", "")
        for job in jobs:
            cases.add_row(plain(job.series), plain(job.case.unit), plain(job.case.reason, "red"))
        out.print(cases, "")
        failed = any(job.is_stand_in for job in jobs)
    else:
        with slots.empty() as snapshot:
            probes = discovery.probe(snapshot, backends.targets())
        out.print(f"No workloads here: write {DEFAULT_FILE}, or name a built-in.")
    out.print(f"Built-in workloads: {', '.join(BUILT_INS)}\n")
    devices = table("device", "runtime", "works", "")
    for (runtime, device), probe in probes.items():
        works = plain("yes", "green") if not probe.problem else plain("no", "yellow")
        devices.add_row(device, runtime, works, plain(probe.problem or probe.name))
    out.print(devices)
    return ExitCode.FAILED if failed else ExitCode.FINE
