"""How much of a planted nonlinear rule does default fusion recover?

The labels follow a known rule over some of eight learners' scores. The figure is the share of the
test log-loss gap, between the best linear blend and the rule itself, that the formula closes.
"""

import argparse

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from evoensemble import FormulaFusion

ROWS = 20_000
LEARNERS = 8


def two_classes(rule, link=expit):
    """`rule` maps the learners' log-odds to the second class's probability."""

    def draw(rng):
        odds = rng.normal(0, 1.5, (LEARNERS, 2 * ROWS))
        truth = rule(*odds[:4])
        return link(odds), np.column_stack([1 - truth, truth])

    return draw


def four_classes(rule):
    """`rule` maps the learners' probabilities to unnormalised ones."""

    def draw(rng):
        scores = softmax(rng.normal(0, 1.5, (LEARNERS, 2 * ROWS, 4)), axis=2)
        truth = rule(*scores[:4])
        return scores, truth / truth.sum(axis=1, keepdims=True)

    return draw


RULES = {
    "product of two probabilities": two_classes(lambda a, b, *_: expit(a) * expit(b)),
    "product inside the odds": two_classes(lambda a, b, *_: expit(9 * expit(a) * expit(b) - 2.5)),
    "soft gate": two_classes(lambda a, b, g, _: expit(g) * expit(2 * a) + expit(-g) * expit(2 * b)),
    "hard gate": two_classes(lambda a, b, g, _: expit(2 * np.where(g > 0, a, b))),
    "hard gate, margins": two_classes(lambda a, b, g, _: expit(np.where(g > 0.7, a, b)), np.copy),
    "interaction": two_classes(lambda a, b, *_: expit(a * b)),
    "interaction, margins": two_classes(lambda a, b, *_: expit(a * b), np.copy),
    "interaction beside a signal": two_classes(lambda a, b, c, d: expit(a * b / 2 + c + d / 2)),
    "exclusive or": two_classes(lambda a, b, *_: np.where(a * b > 0, 0.9, 0.1)),
    "product, four classes": four_classes(lambda a, b, *_: np.exp(12 * a * b)),
    "gate, four classes": four_classes(lambda a, b, g, _: np.where(g[:, :1] > 0.15, a, b) ** 2),
}


def linear_blend_loss(scores, y):
    """The best on test rows of logistic blends of the scores, of their logs, and of both."""
    raw = np.moveaxis(scores, 0, 1).reshape(len(y), -1)
    forms = [raw]
    if raw.min() >= 0:
        logs = np.log(raw) - (np.log1p(-raw) if scores.ndim == 2 else 0)
        forms += [logs, np.hstack([raw, logs])]
    models = [LogisticRegression(C=100, max_iter=500).fit(X[:ROWS], y[:ROWS]) for X in forms]
    pairs = zip(models, forms, strict=True)
    return min(log_loss(y[ROWS:], model.predict_proba(X[ROWS:])) for model, X in pairs)


def fused(scores, y, seed):
    model = FormulaFusion(random_state=seed).fit(np.moveaxis(scores[:, :ROWS], 0, 1), y[:ROWS])
    return model, log_loss(y[ROWS:], model.predict_proba(np.moveaxis(scores[:, ROWS:], 0, 1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--formulas", action="store_true", help="print each expression")
    options = parser.parse_args()
    print("| rule | gap closed, mean | worst seed | longest expression |\n|---|---|---|---|")
    for name, draw in RULES.items():
        closed, expressions = [], []
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            scores, truth = draw(rng)
            y = (rng.random(len(truth))[:, None] > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
            model, loss = fused(scores, y, seed)
            linear = linear_blend_loss(scores, y)
            closed.append((linear - loss) / (linear - log_loss(y[ROWS:], truth[ROWS:])))
            expressions.append(model.formula_.expression)
        longest = max(map(len, expressions))
        print(f"| {name} | {np.mean(closed):.0%} | {min(closed):.0%} | {longest} |", flush=True)
        if options.formulas:
            print(*expressions, sep="\n")
    for seed in range(options.seeds):
        rng = np.random.default_rng(seed)
        y = (rng.random(2 * ROWS) < 0.3).astype(int)
        model, loss = fused(rng.random((LEARNERS, 2 * ROWS)), y, seed)
        estimate = model.estimate_["log_loss"]
        print(f"Noise: {model.formula_.expression}, estimate {estimate:.4f}, test {loss:.4f}")


if __name__ == "__main__":
    main()
