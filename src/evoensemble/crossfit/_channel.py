"""A connection to a worker process, which can also carry an open file."""

import os
import subprocess
import sys
from multiprocessing import connection as connections
from multiprocessing import reduction
from typing import IO, Any

_FILE_FOLLOWS = b""

if sys.platform == "win32":
    import _winapi
    import msvcrt

    def bequeath(end: Any) -> dict[str, Any]:
        os.set_handle_inheritable(end.fileno(), True)
        listed = {"handle_list": [end.fileno()]}
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList=listed)}

    def inherit(handle: int) -> Any:
        os.set_handle_inheritable(handle, False)
        return connections.PipeConnection(handle)

    def _send_file(connection: Any, descriptor: int, pid: int) -> None:
        handle = msvcrt.get_osfhandle(descriptor)
        connection.send(reduction.DupHandle(handle, _winapi.FILE_GENERIC_READ, pid))

    def _receive_file(connection: Any) -> int:
        return msvcrt.open_osfhandle(connection.recv().detach(), os.O_RDONLY)

else:

    def bequeath(end: Any) -> dict[str, Any]:
        """The arguments of `Popen` that let the child open this end with `inherit`."""
        return {"pass_fds": [end.fileno()]}

    def inherit(handle: int) -> Any:
        # A learner's own children must not keep it open, which would hide this process's death.
        os.set_inheritable(handle, False)
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, handle))
        return connections.Connection(handle)

    def _send_file(connection: Any, descriptor: int, pid: int) -> None:
        reduction.send_handle(connection, descriptor, pid)
        os.set_blocking(connection.fileno(), True)  # `socket.setdefaulttimeout` would change it

    def _receive_file(connection: Any) -> int:
        descriptor = reduction.recv_handle(connection)
        os.set_blocking(connection.fileno(), True)
        return descriptor


def send(connection: Any, content: bytes, file: IO[bytes] | None, pid: int) -> None:
    if file is not None:
        connection.send_bytes(_FILE_FOLLOWS)
        _send_file(connection, file.fileno(), pid)
    connection.send_bytes(content)


def receive(connection: Any) -> tuple[bytes, IO[bytes] | None]:
    if (content := connection.recv_bytes()) != _FILE_FOLLOWS:
        return content, None
    file = os.fdopen(_receive_file(connection), "rb")
    return connection.recv_bytes(), file
