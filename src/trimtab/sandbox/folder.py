"""A sandbox's files. The folder may be the user's own, so we add as little as we can."""

import base64
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from trimtab.api.meta import Key
from trimtab.problem import Problem, ProblemError
from trimtab.tools.identity import ProcessId

OWNER = "owner"

_KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: trimtab-sandbox
clusters:
- name: trimtab-sandbox
  cluster:
    server: {server}
    certificate-authority-data: {ca}
users:
- name: trimtab-sandbox
  user:
    token: {token}
contexts:
- name: trimtab-sandbox
  context:
    cluster: trimtab-sandbox
    user: trimtab-sandbox
"""


def address(port: int) -> str:
    return f"https://127.0.0.1:{port}"


class Record(msgspec.Struct):
    """What one process needs to know of a sandbox that another runs."""

    # A copy of the folder must not lay claim to the original's processes.
    inode: int
    processes: dict[str, ProcessId] = {}
    ready: bool = False


class Folder:
    def __init__(self, directory: Path) -> None:
        self.directory = Path(os.path.abspath(directory))
        self.kubeconfig = self.directory / "kubeconfig"
        self.state = self.directory / ".trimtab-sandbox"
        self.own_kubeconfig = self.state / "kubeconfig"
        self.keys = self.state / "keys"
        self.running_lock = self.state / "running.lock"
        self.command_lock = self.state / "command.lock"
        self.failure = self.state / "failure.json"
        self._record = self.state / "record.json"
        self._workloads = self.state / "workloads.json"

    def workload(self, name: str) -> "Folder":
        return Folder(self.directory / "workloads" / name)

    def log(self, component: str) -> Path:
        return self.state / f"{component}.log"

    def prepare(self) -> None:
        self._refuse_foreign_kubeconfig()
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        # etcd's sockets ask for no credentials: this mode is what keeps other users out.
        self.state.chmod(0o700)
        if not (ignore := self.state / ".gitignore").exists():
            ignore.write_text("*\n")

    def read_record(self) -> Record:
        inode = self.state.stat().st_ino
        try:
            record = msgspec.json.decode(self._record.read_bytes(), type=Record)
        except (FileNotFoundError, msgspec.DecodeError):
            return Record(inode)
        return record if record.inode == inode else Record(inode)

    def write_record(self, record: Record) -> None:
        self._replace(self._record, msgspec.json.encode(record))

    def read_workloads(self) -> list[Key]:
        """The Clusters of the last start that got so far."""
        try:
            return msgspec.json.decode(self._workloads.read_bytes(), type=list[Key])
        except (FileNotFoundError, msgspec.DecodeError):
            return []

    def write_workloads(self, clusters: list[Key]) -> None:
        self._replace(self._workloads, msgspec.json.encode(clusters))

    def write_kubeconfigs(self, server: str, ca: bytes, token: str) -> None:
        """The user's keeps their edits, such as a default namespace; only its address follows."""
        text = _KUBECONFIG.format(server=server, ca=base64.b64encode(ca).decode(), token=token)
        self._refuse_foreign_kubeconfig()
        if not self.kubeconfig.exists():
            self._replace(self.kubeconfig, text.encode())
        elif (former := self.former_port()) and address(former) != server:
            pattern = re.escape(address(former).encode()) + rb"\b"
            edited = re.sub(pattern, server.encode(), self.kubeconfig.read_bytes())
            self._replace(self.kubeconfig, edited)
        self._replace(self.own_kubeconfig, text.encode())

    def restore_kubeconfig(self) -> None:
        if not self.kubeconfig.exists():
            self._replace(self.kubeconfig, self.own_kubeconfig.read_bytes())

    def former_port(self) -> int:
        """0 before the first start."""
        with contextlib.suppress(FileNotFoundError):
            if found := re.search(rb"server: \S+:(\d+)", self.own_kubeconfig.read_bytes()):
                return int(found[1])
        return 0

    @contextlib.contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ProblemError(
                Problem(
                    "sandbox-dir-unusable",
                    f"cannot keep a sandbox in {self.directory}: {error.strerror or error}",
                    "choose a folder of your own, on a disk with free space",
                )
            ) from None

    def _refuse_foreign_kubeconfig(self) -> None:
        if not os.path.lexists(self.kubeconfig):
            return
        with contextlib.suppress(FileNotFoundError, IsADirectoryError):
            ca = base64.b64encode((self.keys / "ca.crt").read_bytes())
            if ca in self.kubeconfig.read_bytes():
                return
        raise ProblemError(
            Problem(
                "sandbox-kubeconfig-foreign",
                f"{self.kubeconfig} exists, and does not belong to a sandbox in that folder",
                "choose another folder, or move the file away",
            )
        )

    def _replace(self, path: Path, content: bytes) -> None:
        draft = self.state / f"{path.name}.draft"
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        draft.replace(path)
