"""Real databases for exported SQL. A test that takes `database` runs once on each."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest

_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE PRECISION", str: "TEXT"}
_TYPES[datetime] = "TIMESTAMP"


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """One connection. `error` is the class of its driver's errors."""

    def __init__(self, name, driver, connection):
        self.name, self.error, self._connection = name, driver.Error, connection

    def load(self, table, columns):
        """Make or replace a table. Each column has its first value's type, and None is NULL."""
        kinds = [type(next(v for v in each if v is not None)) for each in columns.values()]
        fields = (f"{_quoted(n)} {_TYPES[kind]}" for n, kind in zip(columns, kinds, strict=True))
        self._connection.execute(f"DROP TABLE IF EXISTS {table}")
        self._connection.execute(f"CREATE TEMPORARY TABLE {table} ({', '.join(fields)})")
        rows = list(zip(*columns.values(), strict=True))
        marks = ", ".join(["%s" if self.name == "postgresql" else "?"] * len(columns))
        cells = [str(v) if isinstance(v, datetime) else v for row in rows for v in row]
        values = ", ".join([f"({marks})"] * len(rows))  # at once, since DuckDB is slow by the row
        self._connection.execute(f"INSERT INTO {table} VALUES {values}", cells)

    def query(self, path):
        """The column names and the rows that the query in this file returns."""
        result = self._connection.execute(path.read_bytes().decode())
        return [column[0] for column in result.description], result.fetchall()


@pytest.fixture(scope="session")
def postgresql():
    """The folder of a throw-away cluster, which listens only on a Unix socket there."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, *os.get_exec_path()]))
    if initdb is None or os.name != "posix":
        pytest.skip("needs the PostgreSQL server, as in Debian's package postgresql")
    programs = Path(initdb).resolve().parent
    owner = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    # Not pytest's folders: other users cannot enter them, and a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)
        run = partial(subprocess.run, cwd=folder, user=owner, check=True)
        run([initdb, "data", "--no-sync", "--no-locale", "-EUTF8", "-Atrust", "-Utester"])
        control = [programs / "pg_ctl", "--pgdata=data", "--wait"]
        options = f"-F -h '' -k '{folder}' -p 5432 -c jit=off"
        run([*control, "start", "--log=log", f"--options={options}"])
        try:
            yield folder
        finally:
            run([*control, "stop", "--mode=immediate"])


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request):
    if request.param == "sqlite":
        driver, connection = sqlite3, sqlite3.connect(":memory:")
    elif request.param == "duckdb":
        driver = pytest.importorskip("duckdb")
        connection = driver.connect(config={"threads": 1})
    else:
        driver = pytest.importorskip("psycopg")
        place = {"host": request.getfixturevalue("postgresql"), "port": 5432, "dbname": "postgres"}
        connection = driver.connect(**place, user="tester", autocommit=True)
    with closing(connection):
        yield Database(request.param, driver, connection)
