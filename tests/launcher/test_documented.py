"""Each line that ModelPipe documents builds on g2g, or is refused for a true reason."""

from tests.launcher import documented

# A word that g2g cannot honour, and what the refusal must say.
IMPOSSIBLE = {
    "demo_soccer": "needs PyGObject",
    "mqtt-broker=localhost:1883": 'no property "mqtt-broker"',
}

# The same, for a word that depends on the machine: its GPU driver.
OPTIONAL = {
    "nvh264dec": "cannot run here",
}


def test_every_documented_line_builds_or_is_truly_refused(on_g2g):
    documented.write_inputs(on_g2g.folder)
    lines = documented.lines()
    assert len(lines) == 100
    for words in lines:
        result = on_g2g.attempt("--backend", "g2g", "--check", *words)
        if result.status == 0:
            assert not IMPOSSIBLE.keys() & words, result
        else:
            reasons = [why for word, why in (IMPOSSIBLE | OPTIONAL).items() if word in words]
            assert any(why in result.stderr for why in reasons), result
