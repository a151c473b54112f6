"""The matrices and events of range models."""

import numpy as np
import pytest
from markov.slow_markov import generator
from ranges.slow_ranges import across, dec_events, dec_rates, ranges_of, transition
from rev import error, value
from scipy import stats

GAINS = [[0, 0.3, 0.1, 0], [0.2, 0, 0.5, 0.05], [0.4, 0.1, 0, 0.7], [0, 0.6, 0.2, 0]]
LOSSES = [[0.1, 0.02, 0, 0], [0, 0.2, 0, 0], [0, 0, 0.3, 0], [0.05, 0, 0, 0.4]]
RATES = f"{GAINS}, {LOSSES}"


def cube_of(expression):
    events, chances, states = value(expression)
    cube = np.zeros((states,) * 3)
    np.add.at(cube, tuple(events.T), chances)
    return cube


@pytest.mark.parametrize("largest", [1, 2, 4])
@pytest.mark.parametrize("null", ["CondSurv", "Include", "Exclude"])
def test_rates_and_transitions(largest, null):
    matrix = f'fnDECRateMatrix({RATES}, nullRange="{null}", maxRangeSize={largest})'
    q = dec_rates(GAINS, LOSSES, largest, null != "Exclude")
    assert value(f"{matrix}[3]") == pytest.approx(q[2])
    for time in 0, 1e-3, 0.7, 40:
        found = value(f"{matrix}.getTransitionProbabilities({time})")
        assert found == pytest.approx(transition(q, time, null == "CondSurv"), rel=1e-9, abs=1e-18)


def test_range_sizes_scale_the_rates_out_of_a_range():
    factors = np.array([0, 0.4, 0.8, 1.2, 1.6])[[found.bit_count() for found in ranges_of(4)]]
    found = value(f"fnDECRateMatrix({RATES}, simplex(1, 2, 3, 4))").q
    assert found == pytest.approx(factors[:, None] * dec_rates(GAINS, LOSSES))


def test_survival_can_be_rarer_than_a_float():
    """The chain settles in the leading left eigenvector of the rates among the ranges that are not empty."""
    values, vectors = np.linalg.eig(dec_rates(GAINS, LOSSES)[1:, 1:].T)
    settled = vectors[:, values.real.argmax()].real
    found = np.array(value(f"fnDECRateMatrix({RATES}).getTransitionProbabilities(1e7)"))
    assert found[1:, 1:] == pytest.approx(np.tile(settled / settled.sum(), (15, 1)), rel=1e-7)


@pytest.mark.parametrize("states", [2, 9, 61, 130])
def test_small_elements_are_accurate_at_any_size(states):
    """Steps up at rate 1 are Poisson."""
    matrix = f"fnEpoch([fnOrderedRateMatrix({states}, 1, 0, rescaled=FALSE)], [0], [1])"
    for time in 0.5, 37.3:
        found = value(f"{matrix}.getTransitionProbabilities({time})[1]")
        assert found[:-1] == pytest.approx(stats.poisson.pmf(np.arange(states - 1), time), rel=1e-9, abs=0)


def test_epochs_are_conditioned_one_by_one():
    slow = f"fnDECRateMatrix({RATES})", f'fnDECRateMatrix({LOSSES}, {GAINS}, nullRange="Include")'
    found = value(
        f"fnEpoch([{slow[0]}, {slow[1]}, {slow[0]}], [2, 1, 0], [1, 3, 2]).getTransitionProbabilities(1, 5, .5)"
    )
    first, second = dec_rates(GAINS, LOSSES), dec_rates(LOSSES, GAINS)
    assert found == pytest.approx(across([(first, 2, True), (3 * second, 1, False), (2 * first, 0, True)], 5, 0.5))


@pytest.mark.parametrize("types", ["sa", "jsfa", "aj"])
@pytest.mark.parametrize(("largest", "by_class", "wide"), [(4, False, False), (4, True, True), (2, True, False)])
def test_events(types, largest, by_class, wide):
    weights = dict(zip(types, [1, 2, 3, 4]))
    options = f'{largest}, "{"class" if by_class else "pattern"}", {str(wide).upper()}'
    names = ", ".join(f'"{name}"' for name in types)
    found = cube_of(f"fnDECCladoProbs(simplex({list(weights.values())}), 4, {options}, [{names}])")
    assert found == pytest.approx(dec_events(4, weights, largest, by_class, wide))


def test_a_single_area_without_other_events_is_copied():
    cube = cube_of('fnCladoProbs(simplex(1), 2, eventTypes=["allopatry"])')
    assert [cube[1, 1, 1], cube[2, 2, 2], cube[3, 1, 2], cube[3, 2, 1], cube.sum()] == [1, 1, 0.5, 0.5, 3]


def test_graphs():
    call = 'fnDECCladoProbs(simplex(1, 1), 3, eventTypes=["s", "a"], {}Graph=[[0, 1, 0], [1, 0, 1], [0, 1, 0]])'
    apart, expected = ranges_of(3).index(0b101), dec_events(3, {"s": 1, "a": 1})
    only_sympatry = dec_events(3, {"s": 1})
    only_sympatry[apart] = expected[apart]
    assert cube_of(call.format("vicariance")) == pytest.approx(only_sympatry)
    expected[apart] = 0
    assert cube_of(call.format("connectivity")) == pytest.approx(expected)


def test_mixtures_and_listed_events():
    listed = "fnCladogeneticProbabilityMatrix([[1, 1, 1], [3, 1, 2], [3, 3, 3]], [5, 1, 3], 4)"
    expected = np.zeros((4, 4, 4))
    expected[1, 1, 1], expected[3, 1, 2], expected[3, 3, 3] = 1, 0.25, 0.75
    rates = listed.replace("Probability", "SpeciationRate")
    assert cube_of(listed) == pytest.approx(expected)
    assert cube_of(f"{rates}.getCladogeneticProbabilityMatrix()") == pytest.approx(expected)
    mixed = cube_of(f'fnMixtureCladoProbs([{listed}, fnDECCladoProbs(simplex(1), 2, eventTypes=["s"])], simplex(1, 4))')
    assert mixed == pytest.approx(0.2 * expected + 0.8 * dec_events(2, {"s": 1}))


def test_chromosome_events():
    cube = cube_of("fnChromosomesCladoProbs(simplex(10, 1, 2, 3, 4), 5)")
    # From 3, doubling is out of range, and demi-polyploidy gives 4 or 5.
    assert cube[3, 3] + cube[3, :, 3] * (np.arange(6) != 3) == pytest.approx(np.array([0, 0, 2, 10, 3, 2]) / 17)
    assert cube.sum(axis=(1, 2)) == pytest.approx([0, 1, 1, 1, 1, 1])


def test_the_functions_in_binary_order():
    order, losses = np.argsort(ranges_of(4)), np.diag(LOSSES).tolist()
    q = value(f"fnFreeK(fnDECRates({GAINS}, {losses}), rescaled=FALSE)")
    assert q == pytest.approx(dec_rates(GAINS, np.diag(losses))[np.ix_(order, order)])
    limited = value("fnFreeK(fnDECRates([[0, 1], [2, 0]], [3, 4], 1), rescaled=FALSE)")
    assert limited == pytest.approx(generator([[0, 0, 0, 0], [3, 0, 0, 0], [4, 0, 0, 0], [0, 4, 3, 0]]))
    assert value("fnDECRoot([9, 1, 2, 3], simplex(3, 1))") == pytest.approx([0, 0.25, 0.5, 0.25])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("fnDECRateMatrix([[0, 1], [1]], [[1, 0], [0, 1]])", "'dispersalRates' must have 2 rows of 2"),
        (f"fnDECRateMatrix({GAINS}, [[1, 0], [0, 1]])", "'extirpationRates' must have 4 rows of 4"),
        (f"fnDECRateMatrix({RATES}, simplex(1, 1))", "there are 4 areas"),
        ('fnDECCladoProbs(simplex(1), 20, eventTypes=["s"])', "lower 'maxRangeSize'"),
        ('fnDECCladoProbs(simplex(1), 0, eventTypes=["s"])', "at least 1"),
        ('fnDECCladoProbs(simplex(1, 1), 2, eventTypes=["s", "v"])', "(allopatry)"),
        ('fnDECCladoProbs(simplex(1, 1), 2, eventTypes=["s", "subset_sympatry"])', "once"),
        ('fnDECCladoProbs(simplex(1, 1), 2, eventTypes=["s"])', "but 2 'eventProbs'"),
        ("fnEpoch([fnJC(2), fnJC(2), fnJC(2)], [1, 2, 0], [1, 1, 1])", "oldest to the youngest"),
        ("fnEpoch([fnJC(2), fnJC(2)], [2, 1], [1, 1])", "the last must be 0"),
        ("fnEpoch([fnJC(2), fnJC(2)], [0], [1, 1])", "has 1 for 2 epochs"),
        ("fnEpoch([fnJC(2), fnJC(2)], [1, 0], [1])", "but 1 'rates'"),
        ("fnEpoch([fnJC(2), fnJC(3)], [1, 0], [1, 1])", "same number of states"),
        ("fnChromosomesCladoProbs(simplex(1, 1), 5)", "five probabilities"),
        ("fnDECRoot([1, 1, 1])", "an element for each range"),
    ],
)
def test_mistakes(call, message):
    assert message in error(call)
