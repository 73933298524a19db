import pytest
from propose.models import scripted_gateway

from lorimer.errors import InputError
from lorimer.harnesses import seed
from lorimer.propose import build_proposers
from lorimer.rollout.workshop import Workshop


@pytest.mark.parametrize(
    ("names", "command", "small", "expected"),
    [
        (None, None, False, ["cures", "agent"]),
        (None, None, True, ["cures", "rewrite"]),
        (None, "true", False, ["command"]),
        (["cures"], "true", False, ["cures", "command"]),
        (["command", "rewrite"], "true", False, ["command", "rewrite"]),
    ],
)
def test_options_choose_the_proposers_and_their_order(names, command, small, expected):
    with scripted_gateway(lambda _: "", small=small) as (gateway, _):
        proposers = build_proposers(names, command, gateway, Workshop(gateway, []), seed())
    assert [proposer.name for proposer in proposers] == expected


@pytest.mark.parametrize(
    ("name", "message"), [("rewirte", "Did you mean rewrite"), ("command", "--proposer-command"), ("agent", "a model")]
)
def test_a_proposer_that_cannot_be_built_is_an_error_with_its_fix(name, message):
    with pytest.raises(InputError, match=message):
        build_proposers([name], None, None, Workshop(None, []), seed())


def test_cures_alone_are_refused_for_a_harness_that_they_cannot_fit():
    with pytest.raises(InputError, match="port them"):
        build_proposers(["cures"], None, None, Workshop(None, []), {})
