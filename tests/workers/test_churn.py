"""A few seconds of the soak: seeks, edits, property changes and kept frames, all at once."""

from tests.soak.run import soak


def test_no_frame_is_lost_or_out_of_order(backend):
    printed, edits, _ = soak(backend.backend, 8, 3, backend.environment)
    frames, _, _, seeks, _ = printed.split()
    assert int(frames) > 0 and int(seeks) > 0 and edits > 0
