import pytest

from mmwave_gym import coherence_time_s, sweep_time_s


@pytest.mark.parametrize(
    ("probes", "spacing_khz", "last_symbol"),
    [(1, 240, 12), (7, 240, 44), (24, 240, 160), (33, 240, 292), (64, 240, 496), (64, 120, 528)],
)
def test_a_sweep_ends_with_its_last_block(probes, spacing_khz, last_symbol):
    symbols_per_ms = {120: 112, 240: 224}[spacing_khz]
    time_ms = 1e3 * sweep_time_s(probes, spacing_khz=spacing_khz)
    assert time_ms == pytest.approx(last_symbol / symbols_per_ms)


def test_feedback_and_overflow_wait_for_the_next_burst():
    assert sweep_time_s(12, rounds=3) == pytest.approx(0.04 + sweep_time_s(4))
    assert sweep_time_s(65) == pytest.approx(0.02 + sweep_time_s(1))
    assert sweep_time_s(140, rounds=2, period_s=0.01) == pytest.approx(0.03 + sweep_time_s(6))


def test_coherence_times_are_the_papers():
    assert coherence_time_s(1.4) == pytest.approx(7.7e-3, rel=0.01)
    assert coherence_time_s(25) == pytest.approx(0.43e-3, rel=0.01)


@pytest.mark.parametrize("bad", [{"rounds": 2}, {"spacing_khz": 15}, {"period_s": 20}])
def test_refusals(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        sweep_time_s(7, **bad)
