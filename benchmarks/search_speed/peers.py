"""Each peer's quickest way to evaluate given trees, and to run a search.

All get column-major float32 and `+ - * /`, square, square root and log, and fit no constants.
DEAP and Operon run their operators unprotected, which is their fastest.
"""

import random
from functools import partial

import numpy as np
import pyoperon
from deap import gp
from gplearn.fitness import make_fitness
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor
from pyoperon.sklearn import SymbolicRegressor as OperonRegressor

from evoensemble.formula._tree import ARITY, subtree
from evoensemble.search.fusion._breeding import CROSSOVER_RATE
from evoensemble.search.fusion._paper import CONSTANTS, DEPTH_CAP

NUMPY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "square": np.square,
    "sqrt": np.sqrt,
    "log": np.log,
}
POPULATION = 100


def prefix(tree):
    return [subtree(tree, position) for position in range(tree.size)]


def column_of(leaf):
    return int(leaf.value.learner[1:])


def accuracy(values, truth):
    return np.count_nonzero((values > 0) == truth) / len(truth)


def deap_primitives(n_columns):
    primitives = gp.PrimitiveSet("formula", n_columns)
    for name, function in NUMPY.items():
        primitives.addPrimitive(function, ARITY[name], name)
    for index, leaf in enumerate(CONSTANTS):  # a Python float would come back as float64
        primitives.addTerminal(np.float32(leaf.value), f"c{index}")
    return primitives


def deap_text(node):
    if node.args:
        return f"{node.op.removesuffix('10')}({', '.join(map(deap_text, node.args))})"
    return f"ARG{column_of(node)}" if node.op == "score" else f"c{CONSTANTS.index(node)}"


def deap_evaluators(trees, X):
    primitives = deap_primitives(X.shape[1])
    return [partial(gp.compile(deap_text(tree), primitives), *X.T) for tree in trees]


def deap_trees(trees, X):
    primitives = deap_primitives(X.shape[1])
    return [gp.PrimitiveTree.from_string(deap_text(tree), primitives) for tree in trees]


def deap_search(X, y, generations, seed, given=None):
    """The published algorithm, from DEAP's parts. Returns the mean tree size.

    If populations are `given` by seed, it rates and breeds those in turn, in place of its own.
    """
    random.seed(seed)
    primitives, truth, columns = deap_primitives(X.shape[1]), y == 1, list(X.T)
    branch = partial(gp.genGrow, min_=0, max_=3)
    population = [gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 1, 5)) for _ in range(POPULATION)]
    sizes = []
    for generation in range(generations + 1):
        population = given[seed][generation] if given else population
        merits = [accuracy(gp.compile(tree, primitives)(*columns), truth) for tree in population]
        sizes += map(len, population)
        children = []
        while len(children) < POPULATION:
            parents = random.choices(population, merits, k=2)
            mother, father = map(gp.PrimitiveTree, parents)  # far cheaper than its deep copy
            if random.random() < CROSSOVER_RATE:
                bred = gp.cxOnePoint(mother, father)
            else:
                bred = gp.mutUniform(mother, branch, primitives)
            pairs = zip(bred, parents, strict=False)
            children += [child if child.height < DEPTH_CAP else old for child, old in pairs]
        population = children[:POPULATION]
    return np.mean(sizes)


def operon_evaluators(trees, X):
    dataset, table = pyoperon.Dataset(X), pyoperon.DispatchTable()
    hashes = {variable.Index: variable.Hash for variable in dataset.Variables}

    def converted(node):
        if node.args:
            return getattr(pyoperon.Node, node.op.capitalize())()
        if node.op == "constant":
            return pyoperon.Node.Constant(node.value)
        variable = pyoperon.Node.Variable(1.0)
        variable.HashValue = hashes[column_of(node)]
        return variable

    rows = pyoperon.Range(0, len(X))
    theirs = [pyoperon.Tree([*map(converted, prefix(tree)[::-1])]).UpdateNodes() for tree in trees]
    return [partial(pyoperon.Evaluate, table, tree, dataset, rows) for tree in theirs]


def operon_search(X, y, generations, seed, most_nodes):
    """Its fitness is squared error. Returns the last generation's mean tree size."""
    search = OperonRegressor(
        allowed_symbols=",".join([*NUMPY, "constant", "variable"]),
        population_size=POPULATION,
        generations=generations,
        crossover_probability=CROSSOVER_RATE,
        mutation_probability=1 - CROSSOVER_RATE,
        objectives=["mse"],
        optimizer_iterations=0,
        max_length=most_nodes,
        max_depth=DEPTH_CAP,
        n_threads=1,
        random_state=seed,
    ).fit(X, y.astype(np.float32))
    return np.mean([each.Genotype.Length for each in search.individuals_[:POPULATION]])


def gplearn_model(generations, seed):
    square = make_function(function=lambda x: x * x, name="square", arity=1, wrap=False)
    metric = make_fitness(
        function=lambda y, values, _: float(accuracy(values, y > 0)),
        greater_is_better=True,
        wrap=False,
    )
    return SymbolicRegressor(
        population_size=POPULATION,
        generations=generations + 1,  # it counts the first population
        function_set=[square if name == "square" else name for name in NUMPY],
        metric=metric,
        stopping_criteria=np.inf,
        const_range=(0.1, 1.0),
        init_depth=(1, 5),
        p_crossover=CROSSOVER_RATE,
        p_subtree_mutation=1 - CROSSOVER_RATE,
        p_hoist_mutation=0,
        p_point_mutation=0,
        random_state=seed,
    )


def gplearn_evaluators(trees, X):
    """It has no public way to make a program, so those of a tiny fit are given new contents."""
    fitted = gplearn_model(0, 0).fit(X[:10], np.arange(10) % 2)
    programs = fitted._programs[0][: len(trees)]
    functions = {function.name: function for function in programs[0].function_set}

    def converted(node):
        if node.args:
            return functions[node.op]
        return column_of(node) if node.op == "score" else node.value

    for program, tree in zip(programs, trees, strict=True):
        program.program = [*map(converted, prefix(tree))]
    return [partial(program.execute, X) for program in programs]


def gplearn_search(X, y, generations, seed):
    """Returns the mean tree size, which its default parsimony keeps low."""
    return np.mean(gplearn_model(generations, seed).fit(X, y).run_details_["average_length"])
