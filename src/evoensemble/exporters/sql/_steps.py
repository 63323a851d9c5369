"""Named values as a chain of SELECTs, each with only the columns that are still needed.

Steps are materialised: a planner that pasted them into each other would repeat operands
exponentially.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evoensemble._errors import InputError
from evoensemble.exporters._terms import Expression, Variables, reads_of

_MOST_COLUMNS = 1_600  # PostgreSQL's limit; SQLite's is 2,000
_AT_ONCE, _JOINS_AT_ONCE = 300, 8  # planners slow down with more joins


class _Definition(NamedTuple):
    value: Expression
    join: str
    is_given: bool  # it reads the source, so it belongs in the first step


class Selects:
    def __init__(self) -> None:
        self._variables = Variables()
        self._columns: dict[str, _Definition] = {}
        self._names: dict[str, str] = {}  # by their text, so that nothing is worked out twice
        self._tables: dict[str, str] = {}  # by their join
        self._by_class: tuple[int, str] | None = None

    def column(
        self, value: Expression, hint: str, join: str = "", is_given: bool = False
    ) -> Expression:
        if (name := self._names.get(value.text)) is None:
            name = self._names[value.text] = self._variables.new(hint)
            self._columns[name] = _Definition(value, join, is_given)
        return Expression(name, frozenset([name]), simple=True)

    def named(self, value: Expression, hint: str = "part") -> Expression:
        return value if value.simple else self.column(value, hint)

    def joined(self, key: Expression, rows: Sequence[Sequence[str]]) -> tuple[list[str], str]:
        """The columns of a table of constants, but for its first, and the join that finds a row."""
        values = ",\n  ".join(f"({', '.join(row)})" for row in rows)
        if (name := self._names.get(signature := f"{key.text} IN {values}")) is None:
            name = self._names[signature] = self._variables.new("table")
        fields = [f"v{position}" for position in range(len(rows[0]))]
        # SQLite indexes the table only for a key that has no column's affinity.
        join = f"LEFT JOIN {name} ON {name}.v0 = COALESCE({key.text}, NULL)"
        self._tables[join] = f"{name} ({', '.join(fields)}) AS (VALUES\n  {values}\n)"
        return [f"{name}.{field}" for field in fields[1:]], join

    def turn_by_class(self, n_classes: int) -> None:
        """From here on there is a row for each class `k`."""
        positions = ", ".join(f"({position})" for position in range(n_classes))
        self._by_class = len(self._columns), f"classes (k) AS (VALUES {positions})"

    def needed(self, values: Iterable[Expression]) -> set[str]:
        """The columns that these read, however indirectly."""
        names = set(reads_of(values))
        for name, column in reversed(self._columns.items()):
            if name in names:
                names |= column.value.reads
        return names

    def select(self, outputs: Sequence[Expression], keys: dict[str, str], source: str) -> str:
        """Every step from `source` on, and then the id and `outputs`. The `keys` go all the way."""
        places, turn = self._places(self.needed(outputs))
        n_steps, made = max(turn, *places.values(), 0) + 1, defaultdict(list)
        last_use: dict[str, int] = {}
        for name, step in sorted(places.items(), key=lambda entry: entry[1]):
            made[step].append(name)
            last_use |= dict.fromkeys(self._columns[name].value.reads, step)
        last_use |= dict.fromkeys(reads_of(outputs), n_steps)
        tables, steps, held, own = [], [], list[str](), [*keys]
        for step in range(n_steps):
            held = [name for name in held if last_use[name] > step]
            joins = [*dict.fromkeys(filter(None, (self._columns[n].join for n in made[step])))]
            tables += [self._tables[join] for join in joins]
            if self._by_class and step == turn:
                tables, own = [*tables, self._by_class[1]], [*own, "k"]
                joins.insert(0, "CROSS JOIN classes")
            first = own if step else [f"{keys.get(key, f'classes.{key}')} AS {key}" for key in own]
            new = (f"{self._columns[name].value.text} AS {name}" for name in made[step])
            listed = ",\n    ".join([", ".join([*first, *held]), *new])
            source = "\n  ".join([source, *joins])
            steps.append(f"step{step} AS MATERIALIZED (\n  SELECT {listed}\n  FROM {source}\n)")
            source, held = f"step{step}", held + made[step]
            if len(own) + len(held) > _MOST_COLUMNS:
                raise InputError(
                    f"the query would need more than the {_MOST_COLUMNS:,} columns at once that "
                    "PostgreSQL allows; export the model as .onnx, or fit it on fewer columns"
                )
        last = ",\n  ".join(["SELECT id", *(output.text for output in outputs)])
        return "WITH " + ",\n".join([*dict.fromkeys(tables), *steps]) + f"\n{last}\nFROM {source}"

    def _places(self, needed: set[str]) -> tuple[dict[str, int], int]:
        """Each column's step, and the step that turns by class.

        Columns go in batches, in the order of their making, so that few are held at once.
        """
        places = {name: 0 for name, own in self._columns.items() if own.is_given and name in needed}
        start = turn = size = 0
        joins = set[str]()
        for position, (name, column) in enumerate(self._columns.items()):
            turns = self._by_class is not None and position == self._by_class[0]
            if (turns and position) or size == _AT_ONCE or len(joins) > _JOINS_AT_ONCE:
                start, size, joins = max(places.values(), default=0) + 1, 0, set()
                turn = start if turns else turn
            if name in needed and not column.is_given:
                places[name] = max([start, *(places[each] + 1 for each in column.value.reads)])
                size, joins = size + 1, joins | {column.join}
        return places, turn
