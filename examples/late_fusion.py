"""Late fusion: a learner for each group of columns, and a formula that ranks by AUC.

The task is one of retrieval: find the eights among handwritten digits. Each learner sees only one
quarter of the image, as each in a search engine might see only colour, texture or text.
"""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from evoensemble import FormulaFusion

X, digit = load_digits(return_X_y=True)
y = digit == 8
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

pixels = np.arange(64).reshape(8, 8)
groups = {
    "top_left": pixels[:4, :4],
    "top_right": pixels[:4, 4:],
    "bottom_left": pixels[4:, :4],
    "bottom_right": pixels[4:, 4:],
}

out_of_fold, test = {}, {}
for name, columns in groups.items():
    learner = make_pipeline(make_column_transformer(("passthrough", columns.ravel())), SVC())
    out_of_fold[name] = cross_val_predict(learner, X_train, y_train, method="decision_function")
    test[name] = learner.fit(X_train, y_train).decision_function(X_test)

fusion = FormulaFusion(metric="roc_auc", random_state=0).fit(out_of_fold, y_train)
print(fusion.formula_)

rankings = {**test, "fusion": fusion.predict_proba(test)[:, 1]}
auc = {name: roc_auc_score(y_test, scores) for name, scores in rankings.items()}
print(f"\n{'on test rows':14}{'AUC':>7}{'average precision':>19}")
for name, scores in rankings.items():
    print(f"{name:14}{auc[name]:7.3f}{average_precision_score(y_test, scores):19.3f}")
