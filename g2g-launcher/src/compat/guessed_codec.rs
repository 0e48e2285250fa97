//! g2g 0.12 starts with a guess at a demuxer's codec, and refuses any other from a filter between the
//! demuxer and its decoder.
//!
//! Test: `test_a_named_demuxer_may_give_any_codec` in tests/application/test_loop.py.

use g2g_core::{CapsConstraint, CapsSet};

/// For a filter that changes no caps. The runner passes new caps on unchecked if it can derive none.
pub(super) fn constraint(is_configured: bool) -> CapsConstraint<'static> {
    match is_configured {
        true => CapsConstraint::Identity(CapsSet::from_alternatives(Vec::new())),
        false => CapsConstraint::IdentityAny,
    }
}
