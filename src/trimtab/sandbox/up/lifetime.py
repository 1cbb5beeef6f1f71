"""Starting all that `up` needs, and leaving nothing behind, however and whenever it ends."""

import asyncio
import gc
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.controllers.notifications.settings import NotificationSettings
from trimtab.controllers.releases.settings import ReleaseSettings
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.engine import Engine, Settings
from trimtab.fetch.settings import SourceSettings
from trimtab.install.crds import install_crds
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError
from trimtab.render.sops import Keyring
from trimtab.runtime import log
from trimtab.runtime.targets import TargetSettings
from trimtab.sandbox.components import PROGRAMS
from trimtab.sandbox.enrolment import add_cluster_crd
from trimtab.sandbox.planes import ControlPlanes
from trimtab.sandbox.simulator import simulate
from trimtab.sandbox.up import report
from trimtab.sandbox.up.dashboard import serving_dashboard
from trimtab.sandbox.up.display import Display
from trimtab.sandbox.up.edits import follow_edits
from trimtab.sandbox.up.example import with_example
from trimtab.sandbox.up.options import Options
from trimtab.sandbox.up.seeds import add_flux_account
from trimtab.sandbox.up.session import Session
from trimtab.sandbox.up.workspace import Workspace
from trimtab.tools import binaries
from trimtab.tools.paths import cache_dir

# As a shell reports a program that a signal has ended.
_SIGNALLED = 128
_REFRESH_SECONDS = 0.125
_LOG = "trimtab.log"


def run(options: Options) -> int:
    """Returns the exit status."""
    binaries.settings.offline = options.offline
    # What the imports have made lives for ever, so the collector need not look at it again.
    gc.freeze()
    return asyncio.run(_until_stopped(options))


async def _until_stopped(options: Options) -> int:
    loop = asyncio.get_running_loop()
    stopped_by: list[int] = []

    def stop(number: int) -> None:
        # Only once: a second Ctrl-C must not cut the cleaning up short.
        if not stopped_by:
            stopped_by.append(number)
            loop.call_soon(work.cancel)

    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(each, stop, each)
    display = Display(partial(stop, signal.SIGPIPE))
    with _reporting_disk_errors():
        folder = Path(tempfile.mkdtemp(prefix="trimtab-up-")).resolve()  # noqa: ASYNC240
    work = asyncio.create_task(_prepare_and_deliver(options, folder, display))
    try:
        await asyncio.wait([work])
    finally:
        display.close()
        # A thread that cannot be cancelled may still be writing into the folder.
        await loop.shutdown_default_executor()
        shutil.rmtree(folder, ignore_errors=True)
    return _SIGNALLED + stopped_by[0] if stopped_by and work.cancelled() else work.result()


async def _prepare_and_deliver(options: Options, folder: Path, display: Display) -> int:
    with _reporting_disk_errors():
        # In case the temporary folder is inside the repository.
        (folder / ".gitignore").write_text("*\n")
        log.configure((folder / _LOG).open("w", errors="replace"))
        options = with_example(options, folder) if options.example else options
    age_keys = _read_age_key(options.age_key) if options.age_key else b""
    workspace = await Workspace.open(options, folder)
    display.say(report.introduction(workspace))
    # Offline, its absence is the failure of a release that gets as far as needing it.
    helm = ["helm"] if workspace.layout.has_releases and not options.offline else []
    await binaries.ensure_all([*PROGRAMS, "kustomize", *helm])
    binaries.settings.announce = display.say

    settings = Settings(
        cache_dir=folder / "artifacts",
        sources=SourceSettings(
            local_tree=workspace.folder_for, offline=options.offline, mirrors=options.mirrors
        ),
        kustomizations=KustomizationSettings(
            no_remote_bases=options.offline,
            variables=options.variables,
            age_keys=age_keys,
            placeholders=not age_keys,
            offline=options.offline,
        ),
        releases=ReleaseSettings(offline=options.offline),
        notifications=NotificationSettings(
            loopback_only=not options.allow_external, offline=options.offline
        ),
        rollouts=RolloutSettings(loopback_only=options.offline or not options.allow_external),
        managed=ManagedSettings(loopback_only=options.offline or not options.allow_external),
        targets=TargetSettings(loopback_only=not options.allow_external),
    )
    try:
        return await _deliver(options, workspace, settings, folder, display)
    except* ProblemError as failures:
        raise ProblemError(_outliving(failures, folder)) from None


async def _deliver(
    options: Options, workspace: Workspace, settings: Settings, folder: Path, display: Display
) -> int:
    edited = asyncio.Event()
    display.status("Starting a local Kubernetes API")
    async with asyncio.TaskGroup() as background:
        helpers = [background.create_task(_animate(display))]
        if not options.once:
            ours = [] if options.example else [folder]
            helpers += [background.create_task(follow_edits(workspace.folders, ours, edited.set))]
        async with (
            ControlPlanes(folder, options.workloads, before_controllers=_furnish) as planes,
            Client(planes.management.config) as client,
            nullcontext() if options.once else serving_dashboard(planes.management.config) as url,
            asyncio.TaskGroup() as cluster,
        ):
            display.say(*report.sandbox_lines(planes, url))
            display.status("Delivering" if options.once else "Following edits until Ctrl-C")
            engine = Engine(client, settings)
            chores = (engine.run(), simulate(client), planes.management.watch_over())
            helpers += map(cluster.create_task, (*chores, *map(planes.tend, planes.workloads)))
            keep_logs = partial(_keep_logs, folder)
            reporter = report.Reporter(options, workspace, engine, display, keep_logs)
            status = await Session(options, workspace, engine, display, reporter, edited).run()
            for each in helpers:
                each.cancel()
    return status


async def _furnish(client: Client) -> None:
    await install_crds(client)
    # Also without workloads, so that a declared Cluster is told what it lacks.
    await add_cluster_crd(client)
    await add_flux_account(client)


async def _animate(display: Display) -> None:
    while True:
        display.refresh()
        await asyncio.sleep(_REFRESH_SECONDS)


def _read_age_key(file: Path) -> bytes:
    try:
        content = file.read_bytes()
        if Keyring.from_secret({".agekey": content}).age_keys:
            return content
        cause = "it holds no key"
    except OSError as error:
        cause = error.strerror or "it cannot be read"
    except ProblemError as error:
        cause = error.problem.message.rpartition(": ")[2]
    raise ProblemError(
        Problem(
            "age-key-invalid",
            f"cannot use --age-key {file}: {cause}",
            "name the file that `age-keygen` wrote, with its AGE-SECRET-KEY-1 line",
        )
    )


def _outliving(failure: BaseException, folder: Path) -> Problem:
    """A component's failure points at a log in the folder, which is about to go."""
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    assert isinstance(failure, ProblemError)
    if failure.problem.code != "sandbox-component-failed":
        return failure.problem
    return replace(failure.problem, fix=f"read its log in {_keep_logs(folder)}")


def _keep_logs(folder: Path) -> Path:
    """In place of those that an earlier run has left."""
    kept = cache_dir() / "up-logs"
    with suppress(OSError):
        kept.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in (folder / _LOG, *folder.glob(".*/*.log")):
            shutil.copyfile(file, kept / file.name)
        for file in folder.glob("workloads/*/.*/*.log"):
            shutil.copyfile(file, kept / f"{file.parents[1].name}-{file.name}")
    return kept


@contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProblemError(
            Problem(
                "sandbox-dir-unusable",
                f"cannot write a temporary folder: {error.strerror or error}",
                "set TMPDIR to a folder of your own, on a disk with free space",
            )
        ) from None
