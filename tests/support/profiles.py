"""Explains a repository's last commit, as if a comparison had measured that change."""

from paceline_collectors.builds import slots
from paceline_collectors.causes.inquiry import Inquiry
from paceline_collectors.compare import profiling
from paceline_collectors.compare.evidence import Evidence
from paceline_collectors.compare.terms import Terms
from paceline_collectors.measure import discovery, parents
from paceline_collectors.measure.sides import Both
from paceline_collectors.project import Project, Revision
from paceline_collectors.thresholds import Thresholds


def explained(repo, change, devices=(), runtimes=(), **settings):
    sources = () if "commands" in settings else ("bench.py",)
    project = Project(repo.path, repo.path, sources, devices=devices, threads=1, **settings)
    base, head = (Revision(repo.git("rev-parse", name)) for name in ("HEAD~", "HEAD"))
    with slots.prepared(project, base) as old, slots.prepared(project, head) as new:
        jobs = Both(*discovery.discover(new) * 2)
        evidence = Evidence(jobs, Terms(Thresholds(), None))
        evidence.sides.head.runtimes = list(runtimes)
        try:
            inquiry = Inquiry(Both(old, new), jobs, change, 0.005, patience=6)
            return profiling.explain(inquiry, evidence)
        finally:
            parents.close_all()
