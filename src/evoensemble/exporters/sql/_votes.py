"""A vote as a formula over sums of ballots, so that every query ends in the same way."""

from collections import Counter

from evoensemble.exporters._terms import filled, total
from evoensemble.exporters.sql._language import Sql
from evoensemble.exporters.sql._stages import Row, largest, shares, softmax
from evoensemble.exporters.sql._text import first_of, number
from evoensemble.formula import _tree
from evoensemble.formula._parts import Parts
from evoensemble.formula._tree import Node, apply, constant, per_class, score
from evoensemble.model._model import Model
from evoensemble.model._votes import TIE, MajorityVote, MeanVote, VoteRule


def ballot(code: Sql, rule: VoteRule, kind: str, scores: Row) -> Row:
    if isinstance(rule, MeanVote):
        return [code.named(scores[0] - number(rule.centre), "ballot")]
    scores = [code.named(each) for each in (softmax(code, scores) if kind == "margin" else scores)]
    if not isinstance(rule, MajorityVote):
        return scores
    bar = largest(code, scores) - number(TIE)
    cases = [(filled("{0} >= {1}", own, bar), number(k)) for k, own in enumerate(scores[:-1])]
    vote = code.named(first_of(cases, number(len(cases))), "vote")
    return [
        filled(f"CASE WHEN {{0}} = {k} THEN 1e0 ELSE 0e0 END", vote) for k in range(len(scores))
    ]


def as_formula(
    code: Sql, model: Model, rule: VoteRule, sums: dict[str, Row]
) -> tuple[Parts, dict[str, Row]]:
    """And the scores that it reads. `sums` has each learner's ballots."""
    if isinstance(rule, MeanVote):
        weights = rule.shares(counts := Counter(member.name for member in model.members))
        leans = [own[0] * number(weights[name] / counts[name]) for name, own in sums.items()]
        mean = total([*leans, number(rule.shift)]) + number(rule.centre)
        mean = mean if rule.floor is None else code.greatest(mean, number(rule.floor))
        return Parts(score("vote"), numeric=True), {"vote": [mean]}
    votes = [total(own) for own in zip(*sums.values(), strict=True)]
    if isinstance(rule, MajorityVote):
        votes = [own + number(share) for own, share in zip(votes, rule.shares, strict=True)]
        return Parts(score("vote")), {"vote": shares(code, votes)}
    weighed = {"vote": (rule.sharpness, votes)}
    weighed |= {f"own {n}": (w, sums[n]) for n, w in rule.weights.items() if w and n in sums}
    terms: list[Node] = [per_class(rule.bias.tolist())]
    for name, (weight, _) in weighed.items():
        logarithm = apply("log", apply("add", score(name), constant(rule.floor)))
        terms.append(apply("mul", constant(weight), logarithm))
    costs = None if rule.costs is None else tuple(map(tuple, rule.costs.tolist()))
    scores = {name: shares(code, own) for name, (_, own) in weighed.items()}
    return Parts(apply("softmax", _tree.total(terms)), costs=costs), scores
