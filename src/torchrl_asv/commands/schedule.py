"""`torchrl-asv schedule`: one scheduled run. Its only memory is the remote's results branch."""

import os

from ..engine.context import RunContext
from ..git.remote import Remote
from ..recording import scheduled_run
from ..site import publishing
from ..support.errors import NO_ANSWER, Error


def schedule(context: RunContext, remote: str, request: scheduled_run.Schedule) -> int:
    project, settings = context.project, context.project.settings
    project.refuse_variables("a scheduled run", stock=True)
    if settings.alerts and not os.environ.get("GITHUB_TOKEN"):
        raise Error("TORCHRL_ASV_ALERTS needs a GITHUB_TOKEN that may write issues. Set that too.")
    failures = scheduled_run.record(context, Remote.named(remote), request)
    found = publishing.to_pages(project, remote)
    if settings.alerts:
        from ..github import alerts  # its library is slow to import

        to = alerts.Destination(settings.alerts, settings.site_url, project.conf.project_url)
        alerts.send(found.regressions, found.history, to, os.environ)
    return NO_ANSWER if failures else 0
