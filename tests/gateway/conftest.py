import pytest

from lorimer.gateway import providers


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for variable in (*providers.KEY_VARIABLES, *(provider.url_variable for provider in providers.PROVIDERS.values())):
        if variable:
            monkeypatch.delenv(variable, raising=False)
