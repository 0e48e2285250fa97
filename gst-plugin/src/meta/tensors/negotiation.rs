//! The field `tensors` of video caps, without which GStreamer's decoders take no frame.
//!
//! It holds groups, each a list of caps with `tensor-id`, `dims`, `dims-order` and `type`. A class
//! says only the first, the shape and the type. The rest is as the decoder downstream asks for it.

use gst::glib::{self, translate::*};
use gst::prelude::*;
use pyml_media::caps::RAW_VIDEO;
use pyml_media::{Analytics, Tensor, TensorType};
use smol_str::SmolStr;

use crate::meta::library::{UNIQUE_LISTS, UniqueLists};

const FIELD: &str = "tensors";

/// What downstream takes, as upstream is to hear it. A class in between may add the tensors.
pub(crate) fn without_tensors(mut caps: gst::Caps) -> gst::Caps {
    if caps.iter().any(|structure| structure.has_field(FIELD)) {
        caps.make_mut().iter_mut().for_each(|structure| structure.remove_field(FIELD));
    }
    caps
}

/// The groups that the peer of `src` asks for, as alternatives. A decoder accepts caps with none,
/// and then fails.
fn wanted(src: &gst::Pad, caps: &gst::Caps) -> Vec<gst::Structure> {
    if UNIQUE_LISTS.is_none() || caps.structure(0).is_none_or(|it| it.name() != RAW_VIDEO) {
        return Vec::new();
    }
    let asked = src.peer_query_caps(Some(&without_tensors(caps.clone())));
    asked.iter().map(|it| it.get(FIELD).ok()).collect::<Option<_>>().unwrap_or_default()
}

/// Whether `caps` have one of the `wanted` groups from upstream, or none is wanted.
fn suffice(caps: &gst::Caps, wanted: &[gst::Structure]) -> bool {
    let own = caps.structure(0).and_then(|it| it.get::<gst::Structure>(FIELD).ok());
    let has =
        |groups: &gst::Structure| own.iter().any(|own| groups.fields().all(|it| own.has_field(it)));
    wanted.is_empty() || wanted.iter().any(has)
}

/// Whether `caps` cannot go out before a frame has shown its tensors.
pub(crate) fn are_awaited(src: &gst::Pad, caps: &gst::Caps) -> bool {
    !suffice(caps, &wanted(src, caps))
}

/// How a source pad's caps describe the tensors that are asked of it.
#[derive(Default)]
pub(crate) struct Description {
    /// The tensors that it was made for.
    known: Vec<(SmolStr, TensorType, Vec<usize>)>,
    /// The value of the field, if one is needed.
    groups: Option<gst::Structure>,
    column_major: Vec<SmolStr>,
}

impl Description {
    /// Whether it serves for a frame with these tensors too. One with none changes nothing.
    #[inline]
    pub(crate) fn covers(&self, frame: Option<&Analytics>) -> bool {
        frame.is_none_or(|analytics| {
            let given = analytics.tensors.iter().map(|(name, it)| (name, it.kind(), it.shape()));
            given.eq(self.known.iter().map(|(name, kind, shape)| (name, *kind, &shape[..])))
        })
    }

    /// Has the next buffer with tensors need a new one.
    pub(crate) fn expire(&mut self) {
        self.known.clear();
    }

    /// For a stream of `caps` that goes on with this frame. Fails, saying what is wanted, if the peer
    /// of `src` needs other tensors.
    pub(crate) fn new(
        src: &gst::Pad,
        caps: &gst::Caps,
        frame: Option<&Analytics>,
    ) -> Result<Self, String> {
        let nothing = Analytics::default();
        let analytics = frame.unwrap_or(&nothing);
        let known =
            analytics.tensors.iter().map(|(name, it)| (name.clone(), it.kind(), it.shape().into()));
        let plain = Self { known: known.collect(), ..Self::default() };
        let wanted = wanted(src, caps);
        let described = wanted.iter().find_map(|groups| {
            let mut column_major = Vec::new();
            Some((fill(groups, analytics, &mut column_major)?, column_major))
        });
        match described {
            Some((groups, column_major)) => {
                Ok(Self { groups: Some(groups), column_major, ..plain })
            }
            None if suffice(caps, &wanted) => Ok(plain),
            None => Err(complaint(&wanted, analytics)),
        }
    }

    /// `caps` with the groups, beside any that they have.
    pub(crate) fn apply(&self, caps: &gst::Caps) -> gst::Caps {
        let Some(ours) = &self.groups else { return caps.clone() };
        let earlier = caps.structure(0).and_then(|it| it.get::<gst::Structure>(FIELD).ok());
        let mut groups = earlier.unwrap_or_else(|| ours.clone());
        ours.iter().for_each(|(name, group)| groups.set_value(name, group.clone()));
        let mut caps = caps.clone();
        caps.make_mut().set(FIELD, groups);
        caps
    }

    /// The tensors that the caps call column-major, as their meta must too.
    pub(crate) fn column_major(&self) -> &[SmolStr] {
        &self.column_major
    }
}

/// The entries of a group.
fn members(group: &glib::Value) -> Vec<gst::Structure> {
    // SAFETY: it only gives the type.
    let is_list = |lists: &&UniqueLists| group.type_().into_glib() == unsafe { (lists.kind)() };
    let Some(lists) = UNIQUE_LISTS.as_ref().filter(is_list) else {
        return Vec::new();
    };
    let member = |index| {
        // SAFETY: the value is such a list, the index is below its length, and a `Value` is a `GValue`.
        let value = unsafe { &*(lists.get)(group.as_ptr(), index).cast::<glib::Value>() };
        Some(value.get::<gst::Caps>().ok()?.structure(0)?.to_owned())
    };
    // SAFETY: as above.
    (0..unsafe { (lists.len)(group.as_ptr()) }).filter_map(member).collect()
}

fn id(member: &gst::StructureRef) -> &str {
    member.get("tensor-id").unwrap_or_default()
}

/// `wanted` with the frame's own sides and types. Members of one id are alternatives.
fn fill(
    wanted: &gst::Structure,
    analytics: &Analytics,
    column_major: &mut Vec<SmolStr>,
) -> Option<gst::Structure> {
    let (lists, mut groups) = (UNIQUE_LISTS.as_ref()?, gst::Structure::new_empty(wanted.name()));
    for (name, group) in wanted.iter() {
        let (members, mut list) = (members(group), glib::Value::from_type(group.type_()));
        let mut ids = Vec::from_iter(members.iter().map(|member| id(member)));
        ids.dedup();
        for wanted_id in ids {
            let tensor = analytics.tensors.get(wanted_id)?;
            let mut alternatives = members.iter().filter(|member| id(member) == wanted_id);
            let member = alternatives.find_map(|member| fit(member, tensor))?;
            if member.get("dims-order") == Ok("col-major") {
                column_major.push(wanted_id.into());
            }
            let member = gst::Caps::from(member).to_value();
            // SAFETY: the group has members, so its type is such a list. That copies the value.
            unsafe { (lists.append)(list.to_glib_none_mut().0, member.as_ptr()) };
        }
        // SAFETY: it holds only caps, which any thread may have.
        groups.set_value(name, unsafe { glib::SendValue::unsafe_from(list.into_raw()) });
    }
    Some(groups)
}

/// What `tensor` is of the things that `member` allows. A side of 0 there is one of any length.
fn fit(member: &gst::Structure, tensor: &Tensor) -> Option<gst::Structure> {
    let asked = member.get::<gst::Array>("dims").ok();
    let side = |(axis, len): (usize, &usize)| {
        let is_open = asked.as_ref().and_then(|dims| dims.get(axis)?.get().ok()) == Some(0);
        if is_open { Some(0) } else { i32::try_from(*len).ok() }
    };
    // The classifier's decoder takes a plain vector too, but a caps query loses that alternative.
    let batch = asked.as_ref().and_then(|dims| dims.first()?.get::<gst::IntRange<i32>>().ok());
    let batch = (tensor.shape().len() == 1 && batch.is_some_and(|it| it.max() == 1)).then_some(&1);
    let dims = batch
        .into_iter()
        .chain(tensor.shape())
        .enumerate()
        .map(side)
        .collect::<Option<Vec<_>>>()?;
    let own = gst::Structure::builder(member.name()).field("dims", gst::Array::new(dims));
    own.field("type", tensor.kind().name()).build().intersect(member)
}

fn complaint(wanted: &[gst::Structure], analytics: &Analytics) -> String {
    let describe = |member: gst::Structure| {
        let field = |name| Some(member.value(name).ok()?.serialize().ok()?.to_string());
        let [kind, dims] = ["type", "dims"].map(|name| field(name).unwrap_or_default());
        format!("{:?} of {kind} {dims}", id(&member))
            .replace("(int)", "")
            .replace("(GstIntRange)", "")
            .replace("(string)", "")
    };
    let groups = wanted.iter().flat_map(|groups| groups.iter());
    let wanted = Vec::from_iter(groups.flat_map(|(_, group)| members(group)).map(describe));
    let given = analytics
        .tensors
        .iter()
        .map(|(name, it)| format!("{name:?} of {} {:?}", it.kind().name(), it.shape()));
    let given = Some(Vec::from_iter(given).join(", ")).filter(|given| !given.is_empty());
    format!(
        "the next element decodes tensors ({}), but frame.tensors has {}",
        wanted.join("; "),
        given.as_deref().unwrap_or("none on the first frame"),
    )
}
