"""A bootstrap from start to end. Each step reads what is there, so any run can be run again.

Nothing in the cluster changes before the push has succeeded.
"""

import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from trimtab.api.installed import version
from trimtab.api.meta import DEFAULT_NAMESPACE, Key
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.formats.loose import text
from trimtab.install import dashboard
from trimtab.install.bootstrap import applying, files, waiting
from trimtab.install.bootstrap.access import (
    ClusterLogin,
    HostKeys,
    Origin,
    cluster_login,
    for_command_line,
    remote_for,
)
from trimtab.install.bootstrap.branch import Branch, Tip
from trimtab.install.bootstrap.guard import Sync
from trimtab.install.bootstrap.hosts import Host
from trimtab.install.bootstrap.options import BootstrapOptions, Console, Tell
from trimtab.install.bootstrap.plan import (
    Live,
    Plan,
    look_at,
    make_plan,
    read_secret,
    refuse_a_move,
)
from trimtab.install.bootstrap.waiting import NotReady
from trimtab.install.installation import get_if_served
from trimtab.install.rollout import await_ready
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, listing

MAX_PUSHES = 5


class Bootstrap:
    def __init__(
        self, client: Client, options: BootstrapOptions, host: Host, console: Console
    ) -> None:
        self._client = client
        self._options = options
        self._host = host
        self._console = console

    async def run(self) -> None:
        """Raises NotReady if all is written but the cluster does not follow."""
        client, say = self._client, self._console.say
        live = await look_at(client, self._options)
        with tempfile.TemporaryDirectory(prefix="trimtab-bootstrap-") as scratch:
            try:
                plan, login, revision = await self._publish(live, Path(scratch))
                await applying.add_namespace(client, plan)
                # The Secret comes first: a key that only the server knows would be lost by a kill.
                if login.changes:
                    await applying.write_secret(client, plan.secret, login.changes)
                    say(f"Wrote {listing(sorted(login.changes))} to the Secret {plan.secret}")
                if login.public_key:
                    await self._host.admit(login, Path(scratch))
            except ProblemError as error:
                raise ProblemError(for_command_line(error.problem)) from None
        with self._console.waiting(f"Waiting for the cluster to apply {revision}") as tell:
            await self._install(plan, login, revision, tell)
            applied = await waiting.await_applied(
                client, self._options.key, self._options.timeout, tell
            )
        say(f"Trimtab is Ready in {self._options.key.namespace}, and {applied} is applied")
        if self._options.install.dashboard:
            for line in dashboard.directions(self._options.key.namespace):
                say(line)
        if live.flux:
            say(f"Flux still does the work here ({', '.join(live.flux)}). Next: `trimtab takeover`")

    async def _publish(self, live: Live, scratch: Path) -> tuple[Plan, ClusterLogin, str]:
        """Returns what was pushed, and its revision."""
        client, options, console = self._client, self._options, self._console

        def before_creating(origin: Origin) -> None:
            wanted = Sync(*files.sync_objects(options, str(origin.sync)))
            refuse_a_move(live, wanted, options, origin.push)

        origin = await self._host.open(before_creating)
        name = text(live.sync.source, "spec.secretRef.name") or options.secret_name
        known = await read_secret(client, Key(options.key.namespace, name or DEFAULT_NAMESPACE))
        hosts = HostKeys(known, console.say)
        remote = await remote_for(origin.push, origin.login, hosts)
        branch = Branch(replace(remote, seconds=options.timeout), options, scratch)
        for _ in range(MAX_PUSHES):
            with console.waiting(f"Reading {origin.push}"):
                tip = await branch.read()
                plan = await make_plan(client, options, origin, live, tip)
                secret = await read_secret(client, plan.secret)
                login = await cluster_login(origin, secret, hosts, options.key_kind)
            commit: str | None = tip.commit
            if plan.files or tip.branch != options.branch:
                with console.waiting(f"Pushing to {origin.push}"):
                    commit = await branch.push(tip, plan.files, _subject(plan, tip))
            if commit:
                self._report(plan, tip, commit)
                return plan, login, f"{options.branch}@sha1:{commit}"
            console.say(f"Someone else has pushed to {options.branch}; starting from their commit")
        raise ProblemError(
            Problem(
                "git-push-raced",
                f"branch '{options.branch}' moved on during each of {MAX_PUSHES} pushes",
                "run this again when the branch is quieter",
            )
        )

    def _report(self, plan: Plan, tip: Tip, commit: str) -> None:
        say, branch = self._console.say, self._options.branch
        for warning in plan.warnings:
            self._console.warn(warning)
        if tip.branch != branch:
            say(f"Created the branch {branch}{f', from {tip.branch}' if tip.branch else ''}")
        if not plan.files:
            say(f"{plan.options.folder} is up to date on {branch}")
            return
        say(f"Pushed {commit[:12]} to {branch}:")
        for path in sorted(plan.files):
            say(f"  {path}")

    async def _install(self, plan: Plan, login: ClusterLogin, revision: str, tell: Tell) -> None:
        """Ends once the pods run and the source has the commit."""
        client, key, timeout = self._client, self._options.key, self._options.timeout
        source = await get_if_served(client, GIT_REPOSITORY, key)
        is_behind = bool(login.changes) or not waiting.has_fetched(source, revision)
        async with applying.holding(client, key) if is_behind else nullcontext():
            for change in await applying.install(client, plan):
                self._console.say(f"{change.ref} {change.action}")
            if is_behind and source:
                # Should the new pod never start, the old one must not go back to the old commit.
                await waiting.request_pass(client, GIT_REPOSITORY, key)
            try:
                await await_ready(client, plan.options.install, timeout, tell)
                if is_behind:
                    await waiting.await_fetched(client, key, timeout, tell)
            except ApiError:
                raise
            except ProblemError as error:
                raise NotReady(_with_key(error.problem, login)) from None
        # A run that was killed may have left it held.
        await applying.release(client, key)


def _subject(plan: Plan, tip: Tip) -> str:
    is_new = f"{plan.options.folder}/{files.COMPONENTS}" not in tip.entries
    return f"{'Add' if is_new else 'Update'} Trimtab {version()} in {plan.options.folder}"


def _with_key(problem: Problem, login: ClusterLogin) -> Problem:
    if problem.code != "git-ssh-key-refused" or not login.public_key:
        return problem
    return replace(problem, fix=f"add this deploy key, and run this again: {login.public_key}")
