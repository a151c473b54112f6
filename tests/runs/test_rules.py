import pytest
from rev import effective_size, error, read_trace, run
from run_models import NORMAL

# `fixed` is a constant column, which no rule may wait for.
MODEL = NORMAL + 'fixed := 0 * mu; monitors = [mnModel(filename="t.log")]\n'
SOURCE = 'filename="t.log", frequency=500'


def last_generation(call, runs=2, moves="moves", start=""):
    run(f"{MODEL}{start}\nmcmc(model(mu), monitors, {moves}, nruns={runs}).run({call})")
    return read_trace("t_run_1.log" if runs > 1 else "t.log")["Iteration"][-1]


def test_the_effective_size_rule_stops_at_the_first_test_that_passes():
    end = last_generation(f"rules=[srMinESS(300, {SOURCE})], tuningInterval=50", runs=1)
    sizes = [
        effective_size(column) for name, column in read_trace("t.log").items() if name not in ("Iteration", "fixed")
    ]
    assert end % 500 == 0
    assert 250 < min(sizes) < 500


@pytest.mark.parametrize(
    "rule", [f"srGelmanRubin(1.05, {SOURCE})", f"srGeweke({SOURCE})", f"srStationarity(0.05, {SOURCE})"]
)
def test_a_rule_ends_a_good_run_but_not_one_that_is_still_drifting(rule):
    assert last_generation(f"50000, rules=[{rule}], tuningInterval=50") < 20000
    slow, far = "[mvSlide(mu, delta=0.001), block]", "mu.setValue(50)" * ("Stationarity" not in rule)
    if rule.startswith("srGeweke"):
        slow = "[mvSlide(mu, delta=0.5, weight=0.5), block]"
        far = "mu.setValue(300)"
    assert last_generation(f"1500, rules=[{rule}]", moves=slow, start=far) == 1500


def test_all_the_tests_must_pass_but_any_limit_ends_the_run():
    rules = f'srGelmanRubin(2, {SOURCE}), srMinESS(1e9, {SOURCE}, burninMethod="SEM"), srMaxIteration(1700)'
    assert last_generation(f"rules=[{rules}]") == 1700


def test_the_time_limit_ends_all_runs_at_one_generation():
    end = last_generation('rules=[srMaxTime(0.001, "minutes")]')
    assert end == read_trace("t_run_2.log")["Iteration"][-1] > 0


def test_mistakes():
    analysis = MODEL + "a = mcmc(model(mu), monitors, moves); "
    assert "generations, or stopping rules" in error(analysis + "a.run()")
    assert "reads 'other.log'" in error(analysis + 'a.run(rules=[srMinESS(10, "other.log", 10)])')


def test_a_rule_cannot_watch_the_log_of_another_analysis():
    last_generation("2000", runs=1)
    script = f"{NORMAL}mcmc(model(mu), monitors, moves).run(rules=srMinESS(5, {SOURCE}))"
    assert "no monitor of this analysis writes; they write out/t.log" in error(script)
