import numba.core.caching

from shaderlab.spirv.jit import kernel


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(*args, **options):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching.os, "makedirs", refuse)
    double = kernel(lambda value: 2 * value)
    assert double(21) == 42 and double.stats.cache_path is None
