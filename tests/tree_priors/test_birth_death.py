"""Birth-death densities, against numerical integration along each branch and against closed forms."""

import math
from dataclasses import dataclass, field
from decimal import Decimal, localcontext

import numpy as np
import pytest
from rev import error, read_trace, run, z_score
from scipy import integrate, stats

from revpy.engine.lowering import Lowering
from revpy.graph.model import Model

DISTRIBUTIONS_TESTED = {
    "dnBirthDeath": "test_constant_rates_closed_form",
    "dnEpisodicBirthDeath": "test_episodic_against_integration",
    "dnBirthDeathSamplingTreatment": "test_sampled_against_integration",
    "dnFossilizedBirthDeath": "test_sampled_against_integration",
    "dnPhylodynamicBirthDeathProcess": "test_sampled_against_integration",
}

LIVING = "((((a:0.5,b:0.5):1.25,c:1.75):2.25,(d:2.5,e:2.5):1.5):2,(f:0.75,g:0.75):5.25);"
SPLITS = [0.5, 0.75, 1.75, 2.5, 4.0]
# A sampled ancestor and a tip at age 2, tips at 1.25 and 0.5, and splits at 1, 2.5, 3 and 4.
FOSSILS = "((((A:1,B:1):1,F:0):1,G:1.75):1,((C:2.5,K:0.5):0.5,H:2.5):1);"


def setup(newick):
    return f't <- readTrees(text="{newick}")[1]\n'


def density(call, newick=LIVING):
    session = run(f"{setup(newick)}x ~ {call[:-1]}, taxa=t.taxa())\nx.clamp(t)\nresult <- x.lnProbability()")
    return session["result"]


def tree_of(newick):
    return run(setup(newick)).interpreter.workspace["t"].value


@dataclass
class Reference:
    """The process as its definition states it. Rates are functions of age, and events are by age."""

    birth: object
    death: object
    sampling: object = lambda _: 0.0
    removal: object = lambda _: 0.0
    rho: float = 1.0
    changes: tuple = ()
    sampled: dict = field(default_factory=dict)  # the probabilities of sampling and of removal
    bursts: dict = field(default_factory=dict)
    extinctions: dict = field(default_factory=dict)

    def climb(self, e, young, old, living_only=False):
        """E at `old`, and the log density of a branch from `young`, with the events strictly between."""
        stops = sorted(t for t in {*self.changes, *self.sampled, *self.bursts, *self.extinctions} if young < t < old)
        log_d = 0.0
        for a, b in zip([young, *stops], [*stops, old]):
            if a > young:
                e, factor = self.event(a, e, living_only)
                log_d += math.log(factor)
            la, mu, psi, r = (f((a + b) / 2) for f in (self.birth, self.death, self.sampling, self.removal))
            mu, psi = (mu + psi * r, 0) if living_only else (mu, psi)

            def slopes(_, y, la=la, mu=mu, psi=psi):
                return [mu - (la + mu + psi) * y[0] + la * y[0] ** 2, 2 * la * y[0] - (la + mu + psi)]

            e, log_d = integrate.solve_ivp(slopes, (a, b), [e, log_d], "DOP853", rtol=1e-11, atol=1e-13).y[:, -1]
        return e, log_d

    def event(self, age, e, living_only=False):
        (phi, r), burst, lost = self.sampled.get(age, (0, 0)), self.bursts.get(age, 0), self.extinctions.get(age, 0)
        phi, lost = (0, lost + phi * r) if living_only else (phi, lost)
        kept = (1 - phi) * (1 - lost)
        return lost + kept * ((1 - burst) * e + burst * e * e), kept * (1 - burst + 2 * burst * e)

    def unseen(self, age, living_only=False):
        return self.climb(1 - self.rho, 0, age, living_only)[0] if age else 1 - self.rho

    def log_density(self, tree, origin=None, condition="time"):
        ages, total, ancestors = tree.ages, 0.0, 0
        for node, age in enumerate(ages):
            e, is_tip = self.unseen(age), node < tree.tip_count
            top = ages[tree.parents[node]] if node != tree.root else origin or age
            chance, r = self.sampled.get(age, (self.sampling(age), self.removal(age)))
            after = self.event(age, e)[0]
            if is_tip and top == age:
                total, ancestors = total + math.log(chance * (1 - r)), ancestors + 1
            elif is_tip:
                total += math.log(self.rho if age == 0 and self.rho else chance * (r + (1 - r) * e))
            elif min(tree.lengths[list(tree.children(node))]) > 0 and top > age:
                total += math.log(self.bursts.get(age, self.birth(age)))
            if top > age:
                total += self.climb(after, age, top)[1]
                if node != tree.root and tree.lengths[list(tree.children(tree.parents[node]))].min() > 0:
                    # An event at the age of the split above struck this branch, unless it made the split.
                    total += 0 if top in self.bursts else math.log(self.event(top, self.unseen(top))[1])
        if condition != "time":
            total -= (1 if origin else 2) * math.log(1 - self.unseen(origin or ages[-1], condition == "survival"))
        return total + (tree.tip_count - ancestors - 1) * math.log(2) - math.lgamma(tree.tip_count + 1)


def steps(values, times=()):
    return lambda age: values[np.searchsorted(times, age, "right")]


RATES = "lambda=0.6, mu=0.2, psi=0.3"
CONSTANT = {"birth": steps([0.6]), "death": steps([0.2]), "sampling": steps([0.3])}
SAMPLED = {
    f"dnFBDP({RATES}, rho=0.7": Reference(**CONSTANT, rho=0.7),
    "dnFBDP(lambda=0.5, mu=0.5, psi=0.3, rho=1": Reference(steps([0.5]), steps([0.5]), steps([0.3])),
    "dnFBDP(lambda=9, mu=4, psi=2, rho=0.1": Reference(steps([9]), steps([4]), steps([2]), rho=0.1),
    f"dnPhylodynamicBDP({RATES}, r=0.4, rho=0.2": Reference(**CONSTANT, removal=steps([0.4]), rho=0.2),
    f"dnFBDP({RATES}, rho=0.7, Mu=[0.8, 0.3], timeline=[1.5, 3.5]": Reference(
        **CONSTANT, rho=0.7, extinctions={1.5: 0.8, 3.5: 0.3}
    ),
    f"dnFBDP({RATES}, rho=0.7, Lambda=[0.1, 0.3], LambdaTimeline=[1.5, 3]": Reference(
        **CONSTANT, rho=0.7, bursts={1.5: 0.1, 3.0: 0.3}
    ),
    f"dnBDSTP({RATES}, r=0.2, Phi=[0.7, 0.1, 0.4], R=[0.9, 0.5], PhiTimeline=[0.7, 2]": Reference(
        **CONSTANT, removal=steps([0.2]), rho=0.7, sampled={0.7: (0.1, 0.9), 2.0: (0.4, 0.5)}
    ),
    f"dnBDSTP({RATES}, r=[0.2, 0.6], Phi=[0.7, 0.4], timeline=[2]": Reference(
        **CONSTANT, removal=steps([0.2, 0.6], [2]), rho=0.7, sampled={2.0: (0.4, 0.6)}
    ),
    "dnBDSTP(lambda=[0.6, 0.2, 0.9], lambdaTimeline=[0.8, 2.7], mu=[0.1, 0.5], muTimeline=[1.6], psi=[0.3, 0.1]"
    ", psiTimeline=[1.25], r=[0.5, 0.1], rTimeline=[0.9], Mu=[0.5], MuTimeline=[2.2], rho=0.9": Reference(
        *(steps([0.6, 0.2, 0.9], [0.8, 2.7]), steps([0.1, 0.5], [1.6]), steps([0.3, 0.1], [1.25])),
        *(steps([0.5, 0.1], [0.9]), 0.9, (0.8, 2.7, 1.6, 1.25, 0.9)),
        extinctions={2.2: 0.5},
    ),
}


@pytest.mark.parametrize("call", SAMPLED)
@pytest.mark.parametrize(
    ("origin", "condition"), [(None, "time"), (None, "survival"), (5.5, "survival"), (5.5, "sampling")]
)
def test_sampled_against_integration(call, origin, condition):
    start = f"originAge={origin}" if origin else "rootAge=4"
    expected = SAMPLED[call].log_density(tree_of(FOSSILS), origin, condition)
    assert density(f'{call}, {start}, condition="{condition}")', FOSSILS) == pytest.approx(expected, abs=1e-7)


def test_without_an_event_at_the_present_living_tips_are_serial_samples():
    newick = "(((A:1,B:0.5):2,G:1.75):1,(C:2.25,H:2):1.5);"
    expected = Reference(**CONSTANT, removal=steps([1.0]), rho=0).log_density(tree_of(newick), 5, "sampling")
    assert density(f'dnPhylodynamicBDP(origin=5, {RATES}, condition="sampling")', newick) == pytest.approx(expected)


def test_a_fossil_whose_age_was_rounded_still_belongs_to_its_event():
    call = f"dnFBDP({RATES}, origin=5, Phi=[0.7, 0.4], timeline=[%s])"
    assert density(call % 2.00002, FOSSILS) == pytest.approx(density(call % 2, FOSSILS), abs=1e-3)
    assert abs(density(call % 2.001, FOSSILS) - density(call % 2, FOSSILS)) > 0.1


@pytest.mark.parametrize("condition", ["time", "survival"])
def test_episodic_against_integration(condition):
    rng = np.random.default_rng(1)
    birth, death, times = rng.gamma(2, 0.4, 41), rng.gamma(2, 0.4, 4), np.sort(rng.uniform(0, 7, 40))
    birth[5] = death[0]
    reference = Reference(steps(birth, times), steps(death, [1, 2, 5]), rho=0.6, changes=(*times, 1, 2, 5))
    # The times of extinction are out of order, and each rate goes with the time that ends it.
    call = (
        f"dnEBDP(lambdaRates={birth.tolist()}, lambdaTimes={times.tolist()}, muRates={death[[2, 0, 1, 3]].tolist()}"
        f', muTimes=[5, 1, 2], rho=0.6, rootAge=6, condition="{condition}")'
    )
    assert density(call) == pytest.approx(reference.log_density(tree_of(LIVING), None, condition), abs=1e-7)


def closed_form(birth, death, rho, condition, missing=0):
    """Stadler's (2009) formulas, with digits enough for any cancellation."""
    with localcontext(prec=120):
        la, mu, rho = Decimal(birth), Decimal(death), Decimal(rho)
        mu += Decimal("1e-40") * (la == mu)

        def parts(age):
            decay = (-(la - mu) * Decimal(age)).exp()
            below = rho * la + (la * (1 - rho) - mu) * decay
            return rho * (la - mu) ** 2 * decay / below**2, rho * (la - mu) / below, rho * la * (1 - decay) / below

        one, survival, u = parts(6)
        value = one**2 * math.prod(la * parts(age)[0] for age in SPLITS) * 2**6 / math.factorial(7)
        value *= (parts(0.5)[2] / u) ** missing
        return float((value / {"time": 1, "survival": survival**2, "nTaxa": 6 * one**2 * u**5}[condition]).ln())


@pytest.mark.parametrize("condition", ["time", "survival", "nTaxa"])
@pytest.mark.parametrize(
    ("birth", "death", "rho"),
    [
        *[(0.5, 0.2, 0.7), (0.5, 0, 1), (0.5, 0.5, 0.3), (0.5, 0.5 + 1e-13, 1), (1e-20, 0.1, 1), (0.3, 0.1, 1e-12)],
        *[(900, 1, 0.5), (900, 0, 0.5), (1, 900, 0.5), (1e4, 1e4, 0.5), (50, 49, 1)],
    ],
)
def test_constant_rates_closed_form(birth, death, rho, condition):
    found = density(f'dnBDP(lambda={birth}, mu={death}, rho={rho}, rootAge=6, condition="{condition}")')
    assert found == pytest.approx(closed_form(birth, death, rho, condition), rel=1e-11)


@pytest.mark.parametrize("condition", ["time", "survival", "nTaxa"])
def test_diversified_sampling(condition):
    call = f'dnBDP(lambda=0.5, mu=0.2, rho=0.35, rootAge=6, samplingStrategy="diversified", condition="{condition}")'
    assert density(call) == pytest.approx(closed_form(0.5, 0.2, 1, condition, missing=13))


def test_missing_species_of_clades():
    call = "dnBDP(lambda=0.5, rootAge=6%s)"
    clades = ', incompleteClades=[clade("a", "c", missing=4), clade("a", "g", missing=2), clade("b")]'
    expected = 4 * math.log(1 - math.exp(-0.5 * 1.75)) + 2 * math.log(1 - math.exp(-0.5 * 6))
    assert density(call % clades) - density(call % "") == pytest.approx(expected)


def test_survival_recovers_from_below_the_smallest_float():
    """Going back, S falls to exp(-2000) and then rises again. F - 1 is the integral of lambda exp(net growth)."""
    call = "dnEBDP(lambdaRates=[1, 1001], lambdaTimes=2, muRates=[1001, 1], muTimes=2, rootAge=4.5)"
    f = 1 + 1 / 1000 + 1001 / 1000 * math.exp(500)
    assert density(call, "(a:4.5,b:4.5);") == pytest.approx(2 * (500 - 2 * math.log(f)))


def test_a_fossil_tip_whose_extinction_is_below_the_smallest_float():
    found = density("dnFBDP(lambda=500, mu=0, psi=1, rho=0.5, rootAge=4)", "(a:4,b:1);")
    log_d = lambda t: -501 * t - 2 * math.log(1 - 500 / 501 / 2)  # noqa: E731
    log_e = -501 * 3 + math.log(0.5 / (1 - 500 / 501 / 2))
    assert found == pytest.approx(math.log(0.5) + 2 * log_d(4) - log_d(3) + log_e)


@pytest.mark.parametrize(
    "call",
    [
        f"dnBDSTP({RATES}, r=1, rho=1, origin=5)",
        "dnFBDP(lambda=1, mu=1, psi=0, rho=1, origin=5)",
        f"dnFBDP({RATES}, rho=1, Mu=[1.0], timeline=[3.5], origin=5)",
        f"dnFBDP({RATES}, rho=1, origin=3.9)",
        f"dnFBDP({RATES}, Phi=[1, 0.5], Mu=[0.5], timeline=[1.5], origin=5)",
    ],
)
def test_impossible_trees(call):
    assert density(call, FOSSILS) == -math.inf


def test_a_chain_reaches_the_conjugate_posterior():
    run(
        setup(LIVING)
        + """
        l ~ dnGamma(2, 3)
        x ~ dnBDP(lambda=l, rootAge=6, taxa=t.taxa())
        x.clamp(t)
        chain = mcmc(model(l), [mnModel(filename="l.log", printgen=2)], [mvScale(l, lambda=2)])
        chain.run(20000)
        """
    )
    assert abs(z_score(read_trace("l.log")["l"], stats.gamma(2 + 5, scale=1 / (3 + 12 + sum(SPLITS))).mean())) < 4


def test_a_chain_computes_what_the_interpreter_does():
    """With change times that pass one another."""
    model = (
        setup(FOSSILS)
        + """
        for (i in 1:3) { l[i] ~ dnExponential(1) }
        for (i in 1:2) { times[i] ~ dnUniform(0, 6) }
        loss ~ dnBeta(1, 1)
        origin ~ dnUniform(4, 9)
        x ~ dnBDSTP(origin=origin, lambda=l, lambdaTimeline=times, mu=0.2, psi=0.3, r=0.1, rho=0.8, Mu=[loss],
                    MuTimeline=[1.5], condition="survival", taxa=t.taxa())
        x.clamp(t)
        """
    )
    names = ["l[1]", "l[2]", "l[3]", "times[1]", "times[2]", "loss", "origin"]
    moves = ", ".join(f"mvScale({name})" for name in names)
    run(
        f'{model}\nchain = mcmc(model(x), [mnModel(filename="x.log", printgen=10)], [{moves}])\nchain.run(200)',
        check=True,
    )
    trace, session = read_trace("x.log"), run(model)
    assert len(set(trace["times[1]"] < trace["times[2]"])) == 2
    for row, likelihood in enumerate(trace["Likelihood"]):
        session.run("\n".join(f"{name}.setValue({trace[name][row]})" for name in names) + "\ny <- x.lnProbability()")
        assert session["y"] == pytest.approx(likelihood, abs=1e-4)


def test_an_unclamped_tree_needs_no_python_in_a_chain():
    session = run(
        f"""{RANDOM_ROOT}sparse = dnBDP(lambda=0.5, rootAge=age, rho=0.5, samplingStrategy="diversified", taxa=t.taxa(),
                                        incompleteClades=[clade("a", "g", missing=2)], condition="nTaxa")
        x ~ dnConstrainedTopology(sparse, [clade("a", "b"), clade("a", "d", negative=TRUE)])
        x.setValue(t)
        before <- x.lnProbability() + age.lnProbability()
        chain = mcmc(model(x), [mnModel(filename="x.log", printgen=1)], [mvScale(age)])
        chain.run(20)
        """,
        check=True,
    )
    assert read_trace("x.log")["Prior"][0] == pytest.approx(session["before"], abs=1e-4)
    variable = session.interpreter.workspace["x"]
    assert not Lowering(Model.around([variable], [variable])).callbacks


def test_rounding_is_not_passed_off_as_a_density():
    call = 'dnEBDP(lambdaRates=0.5, muRates=[0.2, %s], muTimes=5, rootAge=6, condition="survival")'
    assert density(call % 1e8) == pytest.approx(density(call % 1e7), abs=1e-5)
    assert math.isnan(density(call % 1e20))


RANDOM_ROOT = setup(LIVING) + "age ~ dnExponential(1)\nbase = dnBDP(lambda=0.5, rootAge=age, taxa=t.taxa())\n"


@pytest.mark.parametrize("prior", ["base", 'dnConstrainedTopology(base, [clade("a", "b")])'])
def test_a_clamped_tree_settles_a_random_root_age(prior, capsys):
    session = run(
        f"""{RANDOM_ROOT}x ~ {prior}
        x.clamp(t)
        before <- [age, x.lnProbability()]
        chain = mcmc(model(x), [mnModel(filename="x.log", printgen=1)], [mvScale(age)])
        chain.run(50)
        age.setValue(7)
        after <- [x.rootAge(), x.lnProbability()]
        x.unclamp()
        freed <- x.rootAge()
        """
    )
    assert list(session["before"]) == pytest.approx([6, closed_form(0.5, 0, 1, "time")])
    assert (list(session["after"]), session["freed"]) == ([6, -math.inf], 7)
    assert set(read_trace("x.log")["age"]) == {6}
    assert "no move can change it" in capsys.readouterr().err


def test_the_root_of_an_unclamped_tree_follows_its_age():
    """Beyond the oldest other split, at 4, the density falls as exp(-2 lambda age), and the prior as exp(-age)."""
    run(
        f"""{RANDOM_ROOT}x ~ base
        x.setValue(t)
        height := x.rootAge()
        chain = mcmc(model(x), [mnModel(filename="x.log", printgen=5)], [mvSlide(age, delta=2)])
        chain.run(10000)
        """
    )
    trace = read_trace("x.log")
    assert abs(z_score(trace["age"], 4.5)) < 4
    assert trace["height"] == pytest.approx(trace["age"])


@pytest.mark.parametrize(
    ("newick", "call", "message"),
    [
        (LIVING, "dnBDP(lambda=1, rootAge=5", "root has age 6, but 'rootAge' is 5"),
        (LIVING, "dnBDP(lambda=1, rootAge=0", "above 0"),
        (FOSSILS, "dnBDP(lambda=1, rootAge=4", "use dnFBDP"),
        ("(a:1,b:1,c:1);", "dnBDP(lambda=1, rootAge=1", "bifurcating"),
        (LIVING, "dnEBDP(lambdaRates=[1, 2], lambdaTimes=[1, 2], muRates=0, rootAge=6", "needs 3 values"),
        (LIVING, "dnEBDP(lambdaRates=[1, 2], muRates=0, rootAge=6", "give 'lambdaTimes'"),
        (LIVING, "dnEBDP(lambdaRates=1, muRates=0.1, muTimes=[1, 2], rootAge=6", "'muTimes' has no effect"),
        (FOSSILS, f"dnFBDP({RATES}, rho=1, psiTimeline=[1], origin=5", "give it 2 values"),
        (LIVING, 'dnBDP(lambda=1, rootAge=6, incompleteClades=[clade("a", missing=2)]', "two sampled taxa"),
        (FOSSILS, "dnFBDP(lambda=[1, 2, 3], mu=1, psi=1, rho=1, timeline=[2, 1], origin=5", "ascending"),
        (FOSSILS, f"dnFBDP({RATES}, rho=1, origin=1.5", "every taxon"),
        (FOSSILS, f"dnFBDP({RATES}, rho=1, rhoTimeline=[1], origin=5", "must be a vector"),
        (FOSSILS, f'dnFBDP({RATES}, rho=0, condition="survival", origin=5', "rho above 0"),
        (FOSSILS, f"dnFBDP({RATES}, rho=1, initialTree=t, rootAge=5", "root of 'initialTree'"),
    ],
)
def test_mistakes(newick, call, message):
    assert message in error(f"{setup(newick)}x ~ {call}, taxa=t.taxa())\nx.clamp(t)")


@pytest.mark.parametrize(
    "call", [f"dnFBDP({RATES}, rho=1, taxa=t.taxa(), initialTree=t", "dnCDBDP(lambda=[1], mu=[0.5], psi=[0.1]"]
)
@pytest.mark.parametrize(("newick", "warns"), [("((a:1,b:0.9999):1,(c:1.0002,d:1):1);", True), (FOSSILS, False)])
def test_living_tips_that_rounding_turns_into_fossils(call, newick, warns, capsys):
    run(f"{setup(newick)}x ~ {call}, rootAge=t.rootAge())\nx.clamp(t)")
    assert ("count as fossils" in capsys.readouterr().err) == warns


def test_tip_ages_are_checked_against_the_taxa():
    script = (
        setup("(a:4,b:1.004);") + 'x ~ dnFBDP(%s, origin=5, rho=1, taxa=[taxon("a"), taxon("b", age=3)])\nx.clamp(t)'
    )
    assert "'b' has age 2.996 in the tree, but 3" in error(script % RATES)
    run(script % f"{RATES}, ageCheckPrecision=2")
