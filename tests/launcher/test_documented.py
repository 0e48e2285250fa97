"""Each line that ModelPipe documents builds on g2g, or is refused for a true reason."""

from tests.launcher import documented

# A word that g2g cannot honour, and what the refusal must say.
IMPOSSIBLE = {
    "demo_soccer": "needs PyGObject",
    "mqtt-broker=localhost:1883": 'no property "mqtt-broker"',
}


def test_every_documented_line_builds_or_is_truly_refused(on_g2g):
    documented.write_inputs(on_g2g.folder)
    lines, wrong = documented.lines(), []
    assert len(lines) == 100
    for words in lines:
        result = on_g2g.attempt("--backend", "g2g", "--check", *words)
        reason = next((IMPOSSIBLE[word] for word in words if word in IMPOSSIBLE), None)
        is_right = result.status == 1 and reason in result.stderr if reason else result.status == 0
        if not is_right:
            wrong.append(str(result))
    assert not wrong, "\n".join(wrong)
