import matplotlib
import pytest

from shaderlab.files import cache_dir

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Tests share the installed drivers, but not the user's results."""
    with pytest.MonkeyPatch.context() as patch:
        _use_cache(tmp_path_factory.mktemp("cache"), patch)
        yield


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    return _use_cache(tmp_path_factory.mktemp("cache"), monkeypatch)


def _use_cache(folder, patch):
    if (cache_dir() / "drivers").is_dir():
        (folder / "drivers").symlink_to((cache_dir() / "drivers").resolve())
    patch.setenv("SHADERLAB_CACHE", str(folder))
    return folder
