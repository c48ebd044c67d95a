from kgweave.cli.terminal import format_remaining_time


def test_remaining_time_extrapolates_elapsed_time():
    assert format_remaining_time(30, 0.25) == "about 1 min 30 s left"


def test_remaining_time_is_empty_at_start():
    assert format_remaining_time(1, 0.01) == ""
