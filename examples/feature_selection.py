"""Feature selection: keep the groups of columns whose learners the formula uses.

The breast cancer table has ten measurements of cell nuclei, each as a mean, an error and a worst
value. A measurement that the formula leaves out need not be taken at all.
"""

from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evoensemble import GPEnsembleClassifier


def learner_on(columns):
    return make_pipeline(make_column_transformer((StandardScaler(), columns)), LogisticRegression())


X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

measurements = [column.removeprefix("mean ") for column in X if column.startswith("mean ")]
groups = {name: [f"mean {name}", f"{name} error", f"worst {name}"] for name in measurements}

pool = [(name, learner_on(columns)) for name, columns in groups.items()]
model = GPEnsembleClassifier(pool, max_learners=3, random_state=0).fit(X_train, y_train)
print(model.formula_)

kept = [column for name in model.formula_.learners for column in groups[name]]
print(f"\nKept {len(kept)} of {X.shape[1]} columns: {', '.join(model.formula_.learners)}")

accuracy = {
    "the formula": model.score(X_test, y_test),
    "one model, kept columns": learner_on(kept).fit(X_train, y_train).score(X_test, y_test),
    "one model, all columns": learner_on(list(X)).fit(X_train, y_train).score(X_test, y_test),
}
print("\nAccuracy on test rows")
for name, value in accuracy.items():
    print(f"{name:25}{value:.3f}")
