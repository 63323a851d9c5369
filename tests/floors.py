"""For tests that rest on what the oldest supported libraries do otherwise."""

import sklearn

OLD_SCIKIT_LEARN = sklearn.__version__.startswith("1.6.")
