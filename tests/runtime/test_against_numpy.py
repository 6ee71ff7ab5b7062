"""Random expressions, dtypes, sizes and strides against live NumPy, with and without a heap."""

from itertools import product
from random import Random

import pytest

from runtime.cases import OPS, compare, compare_many, einsum_case, op_case, operand
from runtime.harness import DTYPES


@pytest.mark.parametrize(
    ("make", "rounds", "most"),
    [
        (einsum_case, 2500, 3000),
        (einsum_case, 350, 400_000),
        (op_case, 2500, 1000),
        (op_case, 350, 100_000),
    ],
)
def test_random_expressions(numpy_rules, make, rounds, most):
    compare_many(numpy_rules, Random(rounds), make, rounds, most)


@pytest.mark.parametrize("name", ["bool", "i8", "f16", "f32", "c128"])
def test_every_transposition_of_a_matrix_product(numpy_rules, name):
    random = Random(name)
    for a, b, out in product(("mk", "km"), ("kn", "nk"), ("mn", "nm")):
        for _ in range(10):
            size_of = {x: random.choice((2, 3, 19)) for x in "mnk"}
            inputs = [operand(random, [size_of[x] for x in term], DTYPES[name]) for term in (a, b)]
            assert compare(numpy_rules, random, f"{a},{b}->{out}", inputs)


@pytest.mark.parametrize("op", OPS)
def test_every_op_on_every_pair_of_dtypes(numpy_rules, op):
    random, taken = Random(op), 0
    for pair in product(DTYPES.values(), repeat=2):
        shapes = random.choice([[(2, 35), (2, 35)], [(2, 1), (35,)], [(35,), ()]])
        inputs = [operand(random, *x, 200) for x in zip(shapes, pair, strict=True)]
        taken += compare(numpy_rules, random, op, inputs)
    assert taken >= 70


HUNGRY = [
    ("ij,jk,kl->il", "i=70 j=80 k=90 l=60"),
    ("ij,jk,kl,lm,mn->in", "i=40 j=70 k=70 l=70 m=70 n=90"),
    ("ij,jk,ki->", "i=90 j=100 k=110"),  # only a sum can be cut
    ("ij,jk,ki,l->l", "i=90 j=100 k=110 l=3"),
    ("bij,bjk,bki->b", "b=3 i=80 j=80 k=80"),
    ("ij,ij,ij->ji", "i=150 j=140"),
    ("ij,ij,ij->", "i=150 j=140"),
    ("abi,ab->ba", "a=100 b=90 i=3"),
    ("acbd,dfce->afbe", "a=9 b=10 c=11 d=12 e=13 f=7"),
]


def hungry_case(random, pattern, sizes, name):
    size_of = {word[0]: int(word[2:]) for word in sizes.split()}
    terms = pattern.partition("->")[0].split(",")
    return [operand(random, [size_of[x] for x in term], DTYPES[name], 1) for term in terms]


@pytest.mark.parametrize("limit", [0, 30_000])
@pytest.mark.parametrize("name", ["f64", "f16", "i32"])
@pytest.mark.parametrize(("pattern", "sizes"), HUNGRY)
def test_a_failed_malloc_changes_no_answer(numpy_rules, pattern, sizes, name, limit):
    random = Random(pattern + name)
    inputs = hungry_case(random, pattern, sizes, name)
    numpy_rules.heap_limit.value, numpy_rules.heap_requests.value = limit, 0
    assert compare(numpy_rules, random, pattern, inputs)
    assert numpy_rules.heap_requests.value


@pytest.mark.parametrize("limit", [-1, 0])
@pytest.mark.parametrize("batch", ["", "z"])
def test_permuted_contractions(numpy_rules, batch, limit):
    """Each of m, n and k has up to four letters, and a batch letter is often an operand's last."""
    random, kernels = Random(f"{batch}{limit}"), set()
    numpy_rules.heap_limit.value = limit
    for name in ("f32", "f64", "f32", "f64", "i32", "f16") * 5:
        size_of, roles = {"z": random.choice((8, 19))}, []
        for letters in ("abcd", "efgh", "ijkl"):
            extents = random.choice(((35,), (9, 5), (2, 17), (3, 4, 3), (2, 3, 2, 3)))
            size_of |= zip(letters, extents, strict=False)
            roles.append(letters[: len(extents)])
        m, n, k = roles
        terms = ["".join(random.sample(x, len(x))) for x in (m + k, k + n, m + n)]
        terms = [random.choice((x + batch, batch + x)) for x in terms]
        if max(map(len, terms)) <= 8:
            pattern = "{},{}->{}".format(*terms)
            shapes = ([size_of[x] for x in term] for term in terms[:2])
            inputs = [operand(random, shape, DTYPES[name]) for shape in shapes]
            assert compare(numpy_rules, random, pattern, inputs)
            kernels.update(numpy_rules.kernels(pattern, inputs))
    assert {"contraction_f32", "contraction_f64"} <= kernels


def test_random_patterns_without_a_heap(numpy_rules):
    numpy_rules.heap_limit.value, numpy_rules.heap_requests.value = 0, 0
    compare_many(numpy_rules, Random(5), einsum_case, 250, 400_000)
    assert numpy_rules.heap_requests.value > 10


def test_small_problems_leave_the_heap_alone(numpy_rules):
    numpy_rules.heap_requests.value = 0
    compare_many(numpy_rules, Random(6), einsum_case, 200, 200)
    assert numpy_rules.heap_requests.value == 0


def test_the_most_inputs(numpy_rules):
    random, letters = Random(7), "abcdefghijklmnopqrstuvwxyzABCDEFG"
    inputs = [operand(random, (3, 3), DTYPES["u64"], 9) for _ in range(32)]
    answer = inputs[0]
    for matrix in inputs[1:]:
        answer = answer @ matrix
    pattern = ",".join(letters[n : n + 2] for n in range(32)) + "->aG"
    assert (numpy_rules.eval(pattern, inputs) == answer).all()
