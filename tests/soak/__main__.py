"""`make soak`; see docs/soak.md."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from tests.soak.campaign import SHORT, Broken, Campaign, plan
from tests.soak.checks import live
from tests.soak.faults import VOLUME_BYTES
from tests.soak.world import World

_UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
_MOUNT = ["mount", "-t", "tmpfs", "-o", f"size={VOLUME_BYTES}", "soak"]
# One fault may hide another, but not in this many rounds.
_ENOUGH = 5


@click.command()
@click.option("--rounds", type=click.IntRange(1), default=200)
@click.option("--seed", type=int, default=lambda: random.randrange(10**6))
@click.option("--short", is_flag=True, help="Each fault once, in place of --rounds.")
@click.option("--unshared", is_flag=True, hidden=True)
def soak(rounds, seed, short, unshared):
    """Deliver commits through faults, and check the cluster after each round."""
    if not shutil.which("docker-registry"):
        raise click.UsageError("this needs Debian's docker-registry")
    skipped = set()
    if not unshared:
        # In a mount namespace, the small volume goes with this process, however that ends.
        if not (reason := _why_no_volume()):
            os.execvp("unshare", [*_UNSHARE, *sys.orig_argv, "--unshared"])
        click.echo(f"skipped fill-cache: it needs a tmpfs of its own: {reason}")
        skipped.add("fill-cache")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    directory = Path(tempfile.mkdtemp(prefix="soak-"))
    click.echo(f"seed {seed}, logs in {directory}")
    volume = directory / "volume"
    volume.mkdir()
    with World(directory, volume) as world:
        if unshared:
            subprocess.run([*_MOUNT, volume], check=True)
            world.callback(subprocess.run, ["umount", "--lazy", volume])
        world.start()
        faults = [set(each) - skipped for each in (SHORT if short else plan(rounds, seed))]
        _play(Campaign(world, seed, patient=short), world, seed, faults)
    shutil.rmtree(directory)


def _play(campaign, world, seed, rounds):
    label = "the first delivery"
    try:
        campaign.begin()
        for number, names in enumerate(rounds, 1):
            label, started = f"round {number} ({', '.join(sorted(names))})", time.monotonic()
            campaign.play(number, names)
            click.echo(f"{label}: {time.monotonic() - started:.1f} s, {campaign.life[-1]}")
    except Broken as broken:
        (world.directory / "objects.json").write_text(json.dumps(live(world.space), indent=1))
        raise click.ClickException(f"seed {seed}, {label}:\n{broken}") from None
    planned = Counter(name for names in rounds for name in names)
    if idle := [e for e, count in planned.items() if count >= _ENOUGH and not campaign.struck[e]]:
        raise click.ClickException(f"seed {seed}: these never struck: {', '.join(idle)}")
    struck = ", ".join(f"{name} {count}" for name, count in sorted(campaign.struck.items()))
    click.echo(f"passed {len(rounds)} rounds with seed {seed}; struck: {struck}")


def _why_no_volume():
    if not shutil.which("unshare"):
        return "there is no unshare"
    tried = subprocess.run([*_UNSHARE, *_MOUNT, tempfile.gettempdir()], capture_output=True)
    return (tried.stderr.decode().strip() or "mount failed") if tried.returncode else None


if __name__ == "__main__":
    soak()
