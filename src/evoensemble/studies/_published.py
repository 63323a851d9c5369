"""Published figures, in percent. All but the last table are the fusion paper's."""

FUSION_PAPER = "Acosta-Mendoza, Morales-Reyes, Escalante and Gago-Alonso (2014)"
BAGGING_PAPER = "Coelho and Nascimento (2010)"

# Table 2: accuracy and F1 of each learner on SCEF.
SCEF_LEARNERS = {
    "rf": (90.7, 79.3),
    "svm": (55.1, 49.9),
    "klogistic": (70.6, 62.8),
    "ridge": (13.64, 2.4),
    "kridge": (74.7, 63.1),
    "knn1": (69.3, 60.1),
    "knn3": (69.1, 57.4),
    "nb": (26.5, 21.6),
    "gkridge": (20.6, 3.421),
    "mlp": (55.8, 37.7),
}

# Table 3: accuracy and F1 of each variant on SCEF.
SCEF_VARIANTS = {
    "paper-average": (31.5, 27.2),
    "paper-average-top5": (81.4, 71.9),
    "paper-add": (90.8, 80.4),
    "paper-add-top5": (91.1, 80.4),
    "paper": (92.3, 85.3),
    "paper-top5": (91.2, 80.55),
}

SCEF_AUC = 98.44

# Tables 4 and 5: the mean and standard deviation of accuracy, then of F1, over the sets.
BENCHMARK = {
    "paper-single": ((61.01, 25.18), (63.5, 26.32)),
    "paper-average": ((40.23, 27.91), (31.06, 29.0)),
    "paper-add": ((62.68, 24.45), (62.91, 26.71)),
    "paper": ((85.75, 12.21), (84.49, 14.94)),
    "random-forest": ((40.95, 36.17), (38.64, 35.59)),
    "adaboost-svm": ((41.69, 32.82), (40.3, 31.7)),
    "logitboost": ((37.64, 28.04), (32.67, 25.95)),
}

RING = (95.95, 96.15)  # accuracy and F1 of GPE, from section 4.7
SETS_WON = {"paper-average": 40, "paper-add": 31}  # by GPE, in paired t-tests

# Table 6, by row: accuracy and F1.
TRANSFER = ((59.7, 62.12), (87.35, 86.87), (48.81, 43.51), (97.08, 97.47), (17.22, 15.22))

# Table 7: operators and terminals with accuracy as the fitness, then with F1.
TREE_SIZES = {
    "australian": (10, 12, 16, 21),
    "balance": (16, 22, 15, 19),
    "banana": (15, 18, 11, 15),
    "bands": (13, 16, 15, 21),
    "breast": (13, 17, 18, 25),
    "bupa": (8, 10, 15, 20),
    "car": (8, 14, 11, 16),
    "chess": (11, 14, 8, 12),
    "contraceptive": (21, 28, 17, 21),
    "crx": (13, 17, 12, 15),
    "flare-solar": (13, 14, 21, 31),
    "german": (13, 15, 13, 16),
    "haberman": (10, 13, 12, 17),
    "heart": (8, 11, 7, 9),
    "hepatitis": (6, 8, 14, 18),
    "housevotes": (10, 14, 9, 12),
    "iris": (3, 4, 3, 2),
    "led7digit": (12, 13, 20, 28),
    "mammographic": (11, 15, 17, 23),
    "monks": (2, 2, 3, 2),
    "phoneme": (18, 21, 14, 21),
    "pima": (8, 12, 14, 21),
    "ring": (13, 16, 12, 16),
    "saheart": (17, 24, 19, 24),
    "satimage": (18, 20, 9, 10),
    "segment": (8, 12, 17, 20),
    "sonar": (8, 10, 10, 13),
    "spambase": (13, 18, 10, 13),
    "spectfheart": (10, 14, 19, 24),
    "splice": (11, 12, 9, 12),
    "tae": (14, 18, 17, 23),
    "texture": (4, 4, 7, 7),
    "thyroid": (8, 13, 8, 13),
    "tic-tac-toe": (10, 13, 10, 12),
    "titanic": (8, 11, 7, 9),
    "twonorm": (12, 15, 10, 14),
    "vehicle": (15, 16, 22, 24),
    "vowel": (7, 10, 7, 8),
    "wine": (4, 5, 2, 3),
    "wisconsin": (7, 8, 8, 11),
}

# Table 8: the accuracy, then the F1, of each of HOMOGENEOUS_VARIANTS on Ring. The paper's
# KRIDGE errs as a linear model does there, so it is taken to be its linear one.
HOMOGENEOUS = {
    "knn1": ((10.54, 14.46, 36.92, 39.39, 86.52, 84.72), (18.67, 23.4, 44.21, 41.71, 86.43, 83.3)),
    "ridge": (
        (24.37, 24.64, 46.02, 46.02, 77.17, 77.01),
        (28.89, 29.65, 44.65, 45.88, 74.75, 71.68),
    ),
    "nb": ((29.59, 28.29, 52.77, 47.58, 83.39, 80.85), (21.19, 22.85, 45.11, 46.65, 76.15, 74.73)),
    "mlp": ((20.99, 24.14, 48.27, 48.81, 79.0, 75.66), (21.13, 23.02, 48.87, 50.86, 77.74, 76.05)),
    "rf": ((4.28, 5.5, 51.12, 51.61, 95.3, 94.67), (2.57, 3.87, 40.26, 37.86, 95.2, 93.78)),
    "klogistic": (
        (24.05, 25.09, 47.74, 47.68, 77.47, 77.3),
        (26.57, 28.07, 46.04, 46.65, 75.68, 72.64),
    ),
}

HOMOGENEOUS_VARIANTS = tuple(SCEF_VARIANTS)

# The bagging paper's Table 1: the error of the best homogeneous model, of the average one and of
# the best heterogeneous one, and the last one's members.
BAGGING = {
    "anneal": (2.52, 12.28, 2.51, 9.1),
    "breast-cancer": (26.73, 28.76, 22.24, 9.4),
    "bupa": (32.8, 40.09, 31.02, 8.9),
    "colic": (15.48, 19.16, 12.06, 9.5),
    "credit-a": (13.23, 15.33, 11.28, 8.9),
    "diabetes": (25.46, 27.44, 22.37, 8.9),
    "glass": (36.99, 43.49, 30.0, 8.9),
    "haberman": (26.0, 28.35, 23.33, 9.0),
    "heart-c": (16.06, 21.46, 14.13, 8.9),
    "hepatitis": (13.58, 19.43, 11.32, 8.7),
    "ionosphere": (10.67, 14.17, 6.5, 9.0),
    "iris": (4.51, 7.14, 2.94, 8.9),
    "monks-3": (6.53, 13.98, 4.14, 8.7),
    "segment": (5.25, 14.92, 3.8, 9.0),
    "sick": (1.75, 3.9, 1.57, 9.4),
    "sonar": (21.41, 29.68, 17.46, 8.8),
    "vehicle": (28.06, 37.83, 24.97, 9.1),
    "vote": (4.66, 5.86, 3.85, 8.9),
    "waveform": (14.43, 23.49, 14.44, 9.1),
    "zoo": (8.57, 27.17, 8.86, 8.9),
}
