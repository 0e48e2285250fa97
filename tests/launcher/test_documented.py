"""Each line that ModelPipe documents builds, or is refused for a true reason."""

import json

from tests.launcher import documented

# A word that g2g cannot honour, and what the refusal must say.
IMPOSSIBLE = {
    "demo_soccer": "needs PyGObject",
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


def test_every_documented_line_builds_on_gstreamer_with_no_gst_python(gst):
    gst.write("lines.json", json.dumps(documented.lines()))
    # This is gst-launch-1.0's own call. The pipelines never leave the NULL state.
    outcomes = gst.application("""
        import json
        from gi.repository import GLib
        assert not Gst.Registry.get().find_plugin("python")
        for words in json.load(open("lines.json")):
            context = Gst.ParseContext.new()
            try:
                Gst.parse_launchv_full(words, context, Gst.ParseFlags.FATAL_ERRORS)
                say(None, [])
            except GLib.Error as error:
                say(f"{error.message}: {' '.join(words)}", context.get_missing_elements() or [])
    """).said
    assert len(outcomes) == 100
    assert [error for error, missing in outcomes if error and not missing] == []
    absent = {name for _, missing in outcomes for name in missing}
    print(f"{outcomes.count([None, []])} lines build. The others need {', '.join(sorted(absent))}")
    assert not [name for name in absent if name.startswith(("mp_", "pyml_"))]
    assert outcomes.count([None, []]) >= 80
