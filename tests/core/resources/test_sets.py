import pytest

from snugpack.core.resources import FloatResourceSet, ResourceSet


def exact(**amounts):
    return ResourceSet.parse(amounts)


def test_sums_and_differences_cover_the_names_of_both():
    assert exact(cpu="1") + exact(cpu="500m", memory="1Gi") == exact(cpu="1500m", memory="1024Mi")
    short = exact(cpu="1") - exact(memory="1Gi")
    assert str(short) == "cpu: 1, memory: -1Gi"
    assert not short.is_valid()


def test_max_keeps_a_name_that_only_one_set_has():
    assert exact(cpu="1", gpu="-1").max(exact(cpu="2", memory="1")) == exact(cpu="2", gpu="-1", memory="1")


def test_dominating_needs_more_of_something_and_less_of_nothing():
    assert exact(cpu="2", memory="1").dominates(exact(cpu="1", memory="1"))
    assert not exact(cpu="1").dominates(exact(cpu="1000m"))
    assert not exact(cpu="2").dominates(exact(cpu="1", memory="1"))


def test_two_sets_can_each_lack_the_other():
    cpu, memory = exact(cpu="1").as_floats(), exact(memory="1").as_floats()
    assert cpu.lacks_any_of(memory)
    assert memory.lacks_any_of(cpu)
    assert not cpu.lacks_any_of(cpu)


def test_factors_give_floats_and_counts_stay_exact():
    size = exact(cpu="100m", memory="2")
    assert size * 0.5 == {"cpu": 0.05, "memory": 1.0}
    assert size.scaled_by({"memory": 4}) == {"cpu": 0.1, "memory": 8.0}
    assert size.times(3) == exact(cpu="300m", memory="6")


def test_floats_can_be_limited_clamped_and_merged():
    amounts = FloatResourceSet({"cpu": 4.0, "memory": -1.0, "gpu": 1.0})
    assert amounts.limited_to(FloatResourceSet({"cpu": 2.0, "memory": 5.0})) == {
        "cpu": 2,
        "memory": -1,
        "gpu": 0,
    }
    assert amounts.clamped_at_zero() == {"cpu": 4, "memory": 0, "gpu": 1}
    assert amounts | FloatResourceSet({"cpu": 1.0}) == {"cpu": 1, "memory": -1, "gpu": 1}


def test_a_bad_amount_names_its_resource():
    with pytest.raises(ValueError, match="memory: '1GB' is not a quantity"):
        exact(memory="1GB")
