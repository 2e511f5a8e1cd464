"""Figures and settings as the two papers print them. Nothing here was measured by us."""


# Raj and Ravindran, "Utility Driven Clustering" (2011). Every figure below is the paper's.

# Table 1, as {utility: {treatment: {class: payoff}}}.
THYROID_UTILITIES = {
    "U1": {
        "Treatment A": {"hyper": 10, "hypo": -9, "normal": -4},
        "Treatment B": {"hyper": -5, "hypo": 10, "normal": -3},
        "No treatment": {"hyper": -9, "hypo": -6, "normal": 10},
    },
    "U2": {
        "Treatment A": {"hyper": 10, "hypo": -15, "normal": -9},
        "Treatment B": {"hyper": -16, "hypo": 10, "normal": -15},
        "No treatment": {"hyper": -19, "hypo": -15, "normal": 10},
    },
    "U3": {
        "Treatment A": {"hyper": 50, "hypo": -25, "normal": -10},
        "Treatment B": {"hyper": -25, "hypo": 50, "normal": -10},
        "No treatment": {"hyper": -10, "hypo": -10, "normal": 50},
    },
}
THYROID_CLASS_WEIGHTS = {
    "balanced": {"hyper": 0.95, "hypo": 0.7, "normal": 0.43},
    "skewed": {"hyper": 0.97, "hypo": 0.95, "normal": 0.07},
}
THYROID_BALANCED_SIZES = {"hyper": 93, "hypo": 191, "normal": 372}
THYROID_CLUSTERS = 5

# Table 2, the average percentage improvement, as {(setting, experiment): {utility: figure}}.
UTILITY_TABLE2 = {
    ("weighted, balanced", 1): {"U1": 28, "U2": 17, "U3": 12},
    ("weighted, skewed", 1): {"U1": 26, "U2": 10, "U3": 4},
    ("unweighted, balanced", 1): {"U1": 11, "U2": 27, "U3": 3},
    ("weighted, balanced", 2): {"U1": 73, "U2": 32, "U3": 49},
    ("weighted, skewed", 2): {"U1": 48, "U2": 22, "U3": 35},
    ("unweighted, balanced", 2): {"U1": 36, "U2": 32, "U3": 29},
}

# Each customer's α, β and γ; the pairs of iris features, counted from 1, and their percentage improvement.
FLORIST_USERS = {"User 1": (10, 3, 0.1), "User 2": (5, 5, 0.2), "User 3": (11, 4, 0.3)}
FLORIST_PAIRS = [(4, 3), (2, 4), (1, 2)]
FLORIST_IMPROVEMENT = {(4, 3): 10, (2, 4): 21}


# Vu, Bilenko, Melville and Saar-Tsechansky, "Intelligent Information Acquisition for Improved Clustering".
# Every figure below is the paper's.

# Table 1, the percentage increase in F over Random.
ACQUISITION_TABLE1 = {
    "iris": {"eu-objective": -0.81, "eu": 6.19, "ibs-eu": 7.96, "ibs-random": 3.14},
    "wine": {"eu-objective": -8.42, "eu": 10.92, "ibs-eu": 11.41, "ibs-random": 4.58},
    "letters": {"eu-objective": 0.47, "eu": 6.22, "ibs-eu": 5.55, "ibs-random": 0.16},
    "protein": {"eu-objective": 4.78, "eu": 14.19, "ibs-eu": 14.93, "ibs-random": 2.90},
}
BEST_FIFTH_RANGE = (10, 32)  # EU's percentage increase in the top 20% of phases
IRIS_TARGET_F = 0.8
IRIS_VALUES_NEEDED = 300
IRIS_RANDOM_FACTOR = 2
PRICE_RANGE = (1, 100)
