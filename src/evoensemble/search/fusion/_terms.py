"""The building blocks of the default search, and the guesses that seed its population."""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from evoensemble.formula._tree import Node, apply, constant, per_class, scaled, score, significant
from evoensemble.search.fusion._blend import Blend
from evoensemble.search.fusion._gain import GainMeter
from evoensemble.search.fusion._search_data import SearchData

OPERATORS = (
    *("mul", "mul", "mul", "add", "sub", "sub", "div", "min", "max"),
    *("square", "sqrt", "log", "exp", "sigmoid"),
)
# A standardised number has either sign, and an error has no bound: nothing here can explode.
NUMERIC_OPERATORS = ("mul", "mul", "add", "sub", "sub", "min", "max", "sigmoid")
_CONSTANTS = (0.1, 0.5, 1, 2)
_GATE_CLASSES = 5
_FLAT = 0.02  # the spread of calibrated scores below which they say nothing
_THRESHOLDS = np.array([0.2, 0.5, 0.8])  # quantiles
_ROWS_FOR_THRESHOLDS = 2000
_LEADERS = 4
_TRIPLE_LEARNERS = 10
_PER_CLASS_GUESSES = 6
_PER_CLASS_RIDGE = 20
_CROSS_CLASSES = 12


class _Forms(NamedTuple):
    """One learner's score, in the forms that terms are built from."""

    plain: Node  # raw, since calibration flattens a learner that matters only with another
    centred: Node
    odds: Node  # on the scale of log-odds
    calibrated: list[Node]
    # The rest are the same for every class, and so can turn another learner up or down.
    dials: list[Node]
    switches: list[Node]


def _at(tree: Node, column: int) -> Node:
    if tree.op == "score":
        return score(tree.value.learner, tree.value.calibrated, column)
    return apply(tree.op, *[_at(arg, column) for arg in tree.args]) if tree.args else tree


class TermSource:
    def __init__(self, sample: SearchData, seed: int) -> None:
        self._sample = sample
        self._rng = np.random.default_rng(seed)
        self._forms = {name: self._forms_of(name) for name in sample.scores.names}

    def _some(self, items: list, most: int) -> list:
        return [items[index] for index in self._rng.permutation(len(items))[:most].tolist()]

    def _forms_of(self, name: str) -> _Forms:
        _, unit, is_share, *_ = self._sample.calibrations[name]
        machine, n_classes = self._sample.machine, self._sample.n_classes
        units = machine.values(unit)[:, :: machine.n_rows // _ROWS_FOR_THRESHOLDS + 1]
        columns = [1] if n_classes == 2 else self._some([*range(n_classes)], _GATE_CLASSES)
        units = units[columns].astype(float)
        quantiles = np.sort(units)[:, (_THRESHOLDS * units.shape[1]).astype(int)].tolist()
        means, spreads = units.mean(axis=1).tolist(), units.std(axis=1).tolist()
        dials, switches = [], []
        for column, thresholds, mean, spread in zip(
            columns, quantiles, means, spreads, strict=True
        ):
            if spread < 1e-6:
                continue
            dial = unit if self._sample.numeric else _at(unit, column)
            steepness = significant(5 / spread, 1)
            for threshold in dict.fromkeys(thresholds):
                above = apply("sub", dial, constant(significant(threshold, 2)))
                switches.append(apply("sigmoid", scaled(steepness, above)))
            centred = apply("sub", dial, constant(significant(mean, 2)))
            dials.append(centred if abs(mean) > spread / 10 else dial)
        if is_share and n_classes == 2:
            dials.append(apply("log", apply("div", _at(unit, 1), _at(unit, 0))))
        flat = self._sample.numeric or machine.scores((name, True)).std(axis=1).max() < _FLAT
        calibrated = [] if flat else [self._sample.evidence(name), score(name, True)]
        if not is_share:
            return _Forms(unit, unit, unit, calibrated, dials, switches)
        centred = apply("sub", unit, constant(significant(1 / n_classes, 2)))
        return _Forms(unit, centred, apply("log", unit), calibrated, dials, switches)

    def terminals(self, blend: Blend) -> list[Node]:
        """The blend's own learners are drawn more often than the rest."""
        used = blend.learners()
        repeats = max(2, len(self._forms) // (2 * len(used) or 1))
        blocks = []
        for name, forms in self._forms.items():
            gates = self._some(forms.dials, 2) + self._some(forms.switches, 1)
            own = [forms.plain, forms.odds, *forms.calibrated, *gates]
            blocks += own * (repeats if name in used else 1)
        return blocks + [constant(value) for value in _CONSTANTS] * (len(blocks) // 30 + 1)

    def guesses(self, blend: Blend, meter: GainMeter, most: int) -> list[Node]:
        """Each learner alone, per-class terms, and as many products as there is room for."""
        names = blend.learners()[:_LEADERS]
        leaders = [[*self._forms[name].calibrated, self._forms[name].odds][0] for name in names]
        singles = [
            form
            for forms in self._forms.values()
            for form in (forms.plain, forms.odds, *forms.calibrated)
        ]
        special = [] if self._sample.numeric else self._per_class_terms(leaders, meter)
        special += self._conjunctions(names)
        special += self._surer_of_two(names, leaders) + self._triples(most // 10)
        return singles + special + self._saturated(blend) + self._products(leaders, most)

    def _surer_of_two(self, names: tuple[str, ...], leaders: list[Node]) -> list[Node]:
        """Follow whichever of two learners is further from undecided."""
        guesses = []
        for first, second in combinations(range(len(names)), 2):
            squares = [apply("square", self._forms[names[i]].centred) for i in (first, second)]
            lead = apply("sub", *squares)
            if (spread := self._sample.machine.values(lead).std(dtype=np.float64)) > 1e-6:
                switch = apply("sigmoid", scaled(significant(5 / spread, 1), lead))
                guesses.append(apply("mul", switch, apply("sub", leaders[first], leaders[second])))
        return guesses

    def _triples(self, most: int) -> list[Node]:
        forms = [each for each in self._forms.values() if each.dials]
        triples = self._some([*combinations(self._some(forms, _TRIPLE_LEARNERS), 3)], most)
        return [
            apply("mul", apply("mul", a.centred, b.dials[0]), c.dials[0]) for a, b, c in triples
        ]

    def _saturated(self, blend: Blend) -> list[Node]:
        """The blend's terms as steps, for rules that switch where the blend slopes."""
        guesses = []
        for term in blend.terms[-_LEADERS:]:
            values = self._sample.machine.values(term.tree).astype(np.float64)
            if (spread := values.std()) > 1e-6:
                steepness = significant(5 / spread, 1)
                guesses.append(apply("sigmoid", scaled(steepness, term.tree)))
        return guesses

    def _conjunctions(self, names: tuple[str, ...]) -> list[Node]:
        """For two classes: the log-odds that two learners are both right about one of them."""
        calibrations = [self._sample.calibrations[name] for name in names]
        shares = [each.unit for each in calibrations if each.is_share]
        guesses = []
        for a, b in combinations(shares if self._sample.n_classes == 2 else [], 2):
            for k in range(2):
                inverse = apply("div", constant(1), apply("mul", _at(a, k), _at(b, k)))
                against = apply("log", apply("sub", inverse, constant(0.99)))
                guesses.append(apply("mul", per_class([k == 1, k == 0]), against))
        return guesses

    def _products(self, leaders: list[Node], most: int) -> list[Node]:
        forms = list(self._forms.values())
        pairs = self._some([*permutations(range(len(forms)), 2)], most)
        plain: list[tuple[str, Node, Node]] = []
        others = []
        for first, second in pairs:
            a, b = forms[first], forms[second]
            others += [("mul", a.plain, dial) for dial in self._some(b.dials, 1)]
            if first < second:
                plain += [("mul", a.centred, dial) for dial in b.dials[:1]]
                plain += [("mul", a.plain, b.plain), ("mul", a.odds, b.odds)]
                others += [("mul", a.odds, dial) for dial in b.dials[-1:]]
                others += [(op, a.plain, b.plain) for op in ("min", "max")]
        gates = [gate for each in forms for gate in each.dials + each.switches]
        contrasts = [apply("sub", a, b) for a, b in combinations(leaders, 2)]
        gated = [("mul", gate, contrast) for contrast in contrasts for gate in gates]
        others += [("mul", gate, leader) for leader in leaders for gate in gates]
        # Plain products get most room: nothing else points to parts that predict nothing alone.
        chosen = self._some(plain, most // 2) + self._some(gated, most // 3)
        return [apply(*guess) for guess in chosen + self._some(others, most - len(chosen))]

    def _per_class_terms(self, leaders: list[Node], meter: GainMeter) -> list[Node]:
        """A weight a class, on a learner's score for that class or for one fixed class."""
        machine, n_classes = self._sample.machine, self._sample.n_classes
        columns = self._some([*range(n_classes)], _CROSS_CLASSES) if n_classes > 2 else []
        forms = leaders + [_at(leader, column) for leader in leaders[:2] for column in columns]
        rated = [(*meter.class_weights(machine.values(f), _PER_CLASS_RIDGE), f) for f in forms]
        rated.sort(key=lambda entry: -entry[1])
        best = rated[:_PER_CLASS_GUESSES]
        return [apply("mul", per_class(weights), form) for weights, _, form in best]
