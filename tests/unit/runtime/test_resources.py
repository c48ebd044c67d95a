from kgweave.runtime.resources import get_thread_count


def test_default_thread_count_follows_joblib(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert get_thread_count() == 1
